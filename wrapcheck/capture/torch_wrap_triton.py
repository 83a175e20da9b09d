"""Makes `torch.library.wrap_triton(kernel)[grid]` an ordinary launch of the kernel."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from torch._higher_order_ops import triton_kernel_wrap

from wrapcheck.capture.swap import Patch


def patches() -> Iterator[Patch]:
    def call(wrapper: Any, *args: Any, **options: Any) -> Any:
        return wrapper.kernel[wrapper.grid](*args, **options)

    def run(wrapper: Any, *args: Any, **options: Any) -> Any:
        return wrapper.kernel.run(*args, **{"warmup": False, **options})

    if kind := getattr(triton_kernel_wrap, "TraceableTritonKernelWrapper", None):  # PyTorch 2.4 has none
        yield patch.multiple(kind, __call__=call, run=run)
