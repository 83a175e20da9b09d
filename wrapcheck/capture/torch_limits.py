"""Notices where PyTorch code would take another course beside a GPU than it does on stand-ins."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import torch

from wrapcheck.capture.recorder import Place, doubt, give_up, package_of, recorder
from wrapcheck.capture.swap import Patch

_OWN_THREADS = ("wrapcheck", "triton", "tqdm", "subprocess", "asyncio")  # they run no op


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
    yield _watching_threads()


@contextlib.contextmanager
def _watching_threads() -> Iterator[None]:
    """PyTorch's modes, which make meta tensors pass for CUDA's, hold in one thread only."""
    now, places = recorder(), list[Place]()

    def watched(start: Callable[..., Any]) -> Callable[..., Any]:
        def started(*args: Any, **options: Any) -> Any:
            caller = sys._getframe(1)
            while caller.f_back and package_of(caller) == "concurrent":
                caller = caller.f_back
            places.extend([Place.here()] * (package_of(caller) not in _OWN_THREADS))
            return start(*args, **options)

        return started

    with (
        patch.object(threading.Thread, "start", watched(threading.Thread.start)),
        patch.object(ThreadPoolExecutor, "submit", watched(ThreadPoolExecutor.submit)),
    ):
        yield
    if places and "torch" in now.frameworks:
        now.doubts.append(f"On {places[0]}, the launcher starts a thread, where PyTorch cannot be followed.")
