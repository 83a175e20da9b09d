"""Notices where PyTorch code would take another course beside a GPU than it does on stand-ins."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import torch

from wrapcheck.capture.recorder import doubt, give_up
from wrapcheck.capture.swap import Patch


def patches() -> Iterator[Patch]:
    make = torch.autocast.__init__

    def autocast(
        self: Any, device_type: str, dtype: Any = None, enabled: bool = True, *more: Any, **named: Any
    ) -> None:
        if device_type == "cuda" and enabled:
            doubt("turns `autocast` on, which does not change the dtypes of stand-ins.")
        make(self, device_type, dtype, enabled, *more, **named)

    yield patch.object(torch.autocast, "__init__", autocast)
    if (
        not torch._C._has_cuda or not torch._C._cuda_getDeviceCount()
    ):  # else it would raise, and may be caught
        yield patch.object(torch.cuda, "_lazy_init", lambda: give_up("asks what only a GPU could tell."))
