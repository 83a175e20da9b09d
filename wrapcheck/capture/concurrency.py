"""Notices a launcher that starts a process or a thread, where its work cannot be followed."""

import contextlib
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any
from unittest.mock import patch

from wrapcheck.capture.recorder import Place, Recorder, is_installed_file, is_users, package_of

Callers = list[FrameType]  # the innermost first
_OWN_THREADS = ("wrapcheck", "triton", "tqdm", "subprocess", "asyncio")  # they run no op


@contextlib.contextmanager
def watching(recorder: Recorder) -> Iterator[None]:
    """PyTorch's modes, which make meta tensors pass for CUDA's, hold in one thread only."""
    processes, threads = list[Place](), list[Place]()
    starters = [
        (BaseProcess, "start", processes, lambda _: True),
        (os, "fork", processes, lambda _: True),
        (os, "system", processes, _may_run_a_launcher),
        (subprocess.Popen, "__init__", processes, _may_run_a_launcher),
        (threading.Thread, "start", threads, _may_run_an_op),
        (ThreadPoolExecutor, "submit", threads, _may_run_an_op),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, places, counts in starters:
            if hasattr(owner, name):  # Windows cannot fork
                stack.enter_context(patch.object(owner, name, _watched(getattr(owner, name), places, counts)))
        try:
            yield
        finally:
            for place in processes[:1]:
                recorder.doubt(place, "starts a process, whose launches cannot be seen.")
            for place in threads[:1] if "torch" in recorder.frameworks else ():
                recorder.doubt(place, "starts a thread, where PyTorch cannot be followed.")


def _watched(
    start: Callable[..., Any], places: list[Place], counts: Callable[[Callers], bool]
) -> Callable[..., Any]:
    def started(*args: Any, **options: Any) -> Any:
        callers = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        if counts(callers):
            own = (frame for frame in callers if is_users(frame) and not _is_standard(frame))
            frame = next(own, callers[0])
            places.append(Place(frame.f_code.co_filename, frame.f_lineno))
        return start(*args, **options)

    return started


def _is_standard(frame: FrameType) -> bool:
    return package_of(frame) in sys.stdlib_module_names


def _may_run_an_op(callers: Callers) -> bool:
    packages = (package_of(frame) for frame in callers)
    return next((name for name in packages if name != "concurrent"), "") not in _OWN_THREADS


def _may_run_a_launcher(callers: Callers) -> bool:
    """Installed packages, and modules that are being imported, run programs to learn about the machine."""
    caller = next((frame for frame in callers if not _is_standard(frame)), callers[0])
    is_importing = any(package_of(frame) == "importlib" for frame in callers)
    return is_users(caller) and not is_installed_file(caller.f_code.co_filename) and not is_importing
