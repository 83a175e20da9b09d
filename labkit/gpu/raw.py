"""A Kernel as a cupy.RawKernel, and back."""

from typing import Any

from labkit.kernel import Kernel


def raw_kernel(kernel: Kernel, debug: bool = False) -> Any:
    raise NotImplementedError


def from_raw_kernel(raw: Any) -> Kernel:
    raise NotImplementedError
