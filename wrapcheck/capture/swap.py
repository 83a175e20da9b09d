"""Ways to replace an attribute for a while."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

from wrapcheck.capture.recorder import give_up, package_of, running

Patch = contextlib.AbstractContextManager[Any]


def swap(owner: Any, name: str, new: Callable[..., Any], but_for: str = "") -> Patch:
    """A module that imports the name meanwhile keeps it, so later it calls the original again.

    So it does for calls from the package `but_for`.
    """
    old = getattr(owner, name)

    def either(*args: Any, **options: Any) -> Any:
        return (new if running and package_of(sys._getframe(1)) != but_for else old)(*args, **options)

    return patch.object(owner, name, either)


@contextlib.contextmanager
def swap_in_extension(kind: type, **members: Any) -> Iterator[None]:
    """An extension type refuses `setattr`, yet instances that already exist must change too."""
    (namespace,) = gc.get_referents(vars(kind))
    old = {name: namespace[name] for name in members}
    try:
        namespace.update(members)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
        yield
    finally:
        namespace.update(old)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


class Idle:
    """Stands for a device, a stream or an event. Launches are checked in order, so waiting does nothing."""

    id = idx = index = ptr = cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __enter__(self) -> "Idle":
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Idle)

    def __hash__(self) -> int:
        return 0

    def synchronize(self, *_: Any, **__: Any) -> "Idle":
        return self

    use = record = wait = wait_event = wait_stream = record_event = synchronize


class Opaque:
    """Stands for what only a GPU could describe. It has just the attributes that it is given."""

    def __init__(self, what: str, **known: Any) -> None:
        vars(self).update(known, _what=what)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not running:
            raise AttributeError(name)
        give_up(f"asks for `{name}` of {self._what}, which only a GPU could tell.")

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, key if isinstance(key, str) else "a launch")
