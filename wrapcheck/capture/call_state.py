"""What a call reads beside its arguments, as it was then. A test may change a setting after the call."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

from wrapcheck.capture.recorder import FRAMEWORKS, package_of

_MAX_DEPTH = 3  # of attributes and keys, as in `module.config["name"]`
_MISSING = object()
_NOT_USERS = {*FRAMEWORKS, *sys.stdlib_module_names} - {"__main__"}
_TEST_NAME = "PYTEST_CURRENT_TEST"


class _Binding(NamedTuple):
    owner: Any  # a dict or a class
    name: str
    value: Any

    @property
    def has_changed(self) -> bool:
        return _names_of(self.owner).get(self.name, _MISSING) is not self.value

    def restored(self) -> contextlib.AbstractContextManager[Any]:
        if isinstance(self.owner, type):
            return patch.object(self.owner, self.name, self.value, create=True)
        return _with_item(self.owner, self.name, self.value)


class CallState:
    """The environment, and the global variables, attributes and keys that the call's own code names."""

    def __init__(self) -> None:
        self._environment: dict[str, str] = {}
        self._bindings: dict[tuple[int, str], _Binding] = {}
        self._codes: set[CodeType] = set()

    def note(self, frame: FrameType) -> None:
        """For each function that the call runs, as that begins."""
        code = frame.f_code
        if code not in self._codes and package_of(frame) not in _NOT_USERS:
            self._codes.add(code)
            names = {*code.co_names, *(one for one in code.co_consts if type(one) is str)}
            for root in (frame.f_globals, *frame.f_locals.values()):
                self._search(root, names, _MAX_DEPTH)

    def _search(self, holder: Any, names: set[str], depth: int) -> None:
        for owner in _owners(holder) if depth else ():
            own = _names_of(owner)
            for name in (name for name in names if name in own):
                self._bindings.setdefault((id(owner), name), _Binding(owner, name, own[name]))
                self._search(own[name], names, depth - 1)

    def end(self) -> None:
        """What the call itself has changed, such as a counter, is no setting."""
        self._bindings = {key: one for key, one in self._bindings.items() if not one.has_changed}
        self._environment = dict(os.environ)

    def agrees_with(self, other: "CallState") -> bool:
        variables = {name for name, _ in self._environment.items() ^ other._environment.items()}
        shared = self._bindings.keys() & other._bindings.keys()
        pairs = ((self._bindings[key].value, other._bindings[key].value) for key in shared)
        return variables <= {_TEST_NAME} and all(one is another for one, another in pairs)

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._environment != dict(os.environ):
                stack.enter_context(patch.dict(os.environ, self._environment, clear=True))
            for binding in self._bindings.values():
                if binding.has_changed:
                    stack.enter_context(binding.restored())
            yield


def _owners(holder: Any) -> list[Any]:
    """Where its names are looked up. None of its own code runs, because that may import or raise."""
    kind = type(holder)
    if kind is dict:
        return [holder]
    lineage = holder.__mro__ if issubclass(kind, type) else kind.__mro__
    classes = [one for one in lineage if _is_users(vars(one).get("__module__", "builtins"))]
    try:
        own = object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return classes
    if type(own) is not dict or (issubclass(kind, ModuleType) and not _is_users(own.get("__name__"))):
        return classes
    return [own, *classes]


def _is_users(module: object) -> bool:
    return str(module).partition(".")[0] not in _NOT_USERS


def _names_of(owner: Any) -> Mapping[str, Any]:
    return owner if type(owner) is dict else vars(owner)


@contextlib.contextmanager
def _with_item(names: dict[str, Any], name: str, value: Any) -> Iterator[None]:
    """`patch.dict` empties the dict for a moment, which a module's variables would not survive."""
    before = names.get(name, _MISSING)
    names[name] = value
    try:
        yield
    finally:
        if before is _MISSING:
            names.pop(name, None)
        else:
            names[name] = before
