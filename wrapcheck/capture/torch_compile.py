"""Notices a call of compiled PyTorch code, whose kernels are generated for a real GPU."""

from collections.abc import Iterator
from typing import Any, NoReturn
from unittest.mock import patch

from torch._dynamo.convert_frame import CatchErrorsWrapper

from wrapcheck.capture.recorder import give_up
from wrapcheck.capture.swap import Patch


def patches() -> Iterator[Patch]:
    def trace(*_: Any, **__: Any) -> NoReturn:
        give_up(
            "uses `torch.compile`, which labkit does not support: check the function before it is compiled."
        )

    yield patch.object(CatchErrorsWrapper, "__call__", trace)  # Dynamo hands it each frame to compile
