"""Keeps Ctrl-C from being lost in Z3's bindings.

Python ignores a KeyboardInterrupt that is raised in a finalizer, and ctypes turns one into another error. The
bindings spend much of their time in those two places, so the signal waits until it is safe to raise.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partial

_waiting: list[Callable[[], object]] = []


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Within it, Ctrl-C takes effect only at `deliver`, or else at the end."""
    handler = signal.getsignal(signal.SIGINT)
    already = getattr(handler, "func", None) is _wait
    if already or not callable(handler) or not _in_main_thread():
        yield
        return
    signal.signal(signal.SIGINT, partial(_wait, handler))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()


def deliver() -> None:
    while _waiting and _in_main_thread():
        _waiting.pop()()


def _wait(handler: Callable[..., object], number: int, _frame: object) -> None:
    _waiting[:] = [partial(handler, number, None)]


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
