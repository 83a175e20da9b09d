"""What a call reads beside its arguments, as it was then. A test may change a setting after the call."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from wrapcheck.capture.holders import Contents, contents_of, put, slots_of
from wrapcheck.capture.recorder import FRAMEWORKS, is_installed_file, package_of

_MAX_HOLDERS = 2000  # that are searched, the nearest first
_MAX_ITEMS = 1000  # of a list or a dict that may hold settings
_MISSING: Any = object()
_NOT_USERS = {*FRAMEWORKS, *sys.stdlib_module_names} - {"__main__"}
_TEST_NAME = "PYTEST_CURRENT_TEST"
Key = tuple[int, Any]  # a holder's id, and a name in it


class CallState:
    """The environment, and what the call's code can reach: variables, attributes, and items.

    Of a module or a class, only the names that this code uses count.
    """

    def __init__(self) -> None:
        self._package = ""  # of the function
        self._roots: dict[CodeType, list[Any]] = {}
        self._names: set[str] = set()
        self._held: dict[int, tuple[Any, Contents]] = {}
        self._environment: dict[str, str] = {}
        self._enclosing: list[Any] = []  # the values of the function's closure
        self._volatile: set[Key] = set()  # what the call itself changes, such as a counter

    def note(self, frame: FrameType) -> None:
        """For each function that the call runs, as that begins."""
        if not self._package and package_of(frame) not in _NOT_USERS:
            self._package = package_of(frame)
        if frame.f_code not in self._roots and self._is_users(package_of(frame)):
            self._roots[frame.f_code] = [frame.f_globals, *frame.f_locals.values()]

    def end(self, frame: FrameType) -> None:
        """A function that the call names is followed too, since it may run only at large sizes."""
        self._environment = dict(os.environ)
        self._enclosing = [frame.f_locals.get(name, _MISSING) for name in frame.f_code.co_freevars]
        roots = [*self._roots, *(root for some in self._roots.values() for root in some)]
        while True:
            known = len(self._names)
            self._search(roots)
            if len(self._names) == known:
                break
        self._roots.clear()

    def add_closure(self, function: Any) -> None:
        """A frame leads to its function only once it has ended."""
        for cell, value in zip(getattr(function, "__closure__", None) or (), self._enclosing, strict=False):
            if value is not _MISSING:
                self._held[id(cell)] = cell, {"cell_contents": value}

    def _search(self, roots: list[Any]) -> None:
        waiting, seen = list(roots), set[int]()
        for value in waiting:
            if id(value) in seen or len(self._held) >= _MAX_HOLDERS:
                continue
            seen.add(id(value))
            waiting += self._parts(value)
            if type(value) is CodeType:
                self._names.update(value.co_names, (one for one in value.co_consts if type(one) is str))
            elif self._is_holder(value):
                contents = contents_of(value)
                self._held[id(value)] = value, contents
                waiting += [contents[name] for name in self._counted(value, contents)]

    def _counted(self, holder: Any, *contents: Contents) -> set[Any]:
        names = set().union(*contents)
        return names & self._names if _is_namespace(holder) else names

    def _differences(self, holder: Any, one: Contents, other: Contents) -> Iterator[Any]:
        """An import adds a module's name to its package, and that is no setting."""
        for name in self._counted(holder, one, other):
            values = one.get(name, _MISSING), other.get(name, _MISSING)
            if not _is_same(*values) and not any(type(value) is ModuleType for value in values):
                yield name

    def agrees_with(self, later: "CallState") -> bool:
        """For a state that has been `restored` once."""
        variables = {name for name, _ in self._environment.items() ^ later._environment.items()}
        return variables <= {_TEST_NAME} and all(
            (key, name) in self._volatile
            for key in self._held.keys() & later._held.keys()
            for name in self._differences(*self._held[key], later._held[key][1])
        )

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Afterwards, everything is as it was before the block."""
        now = {key: (holder, contents_of(holder)) for key, (holder, _) in self._held.items()}
        self._go_to(self._held)
        try:
            with patch.dict(os.environ, self._environment, clear=True):
                yield
        finally:
            for key, (holder, contents) in self._held.items():
                changed = self._differences(holder, contents, contents_of(holder))
                self._volatile.update((key, name) for name in changed)
            self._go_to(now)

    def _go_to(self, held: dict[int, tuple[Any, Contents]]) -> None:
        for holder, contents in held.values():
            for name in list(self._differences(holder, contents, contents_of(holder))):
                put(holder, name, contents)

    def _is_users(self, module: object) -> bool:
        """Of the installed packages, only that of the function counts."""
        package = str(module).partition(".")[0]
        if package in _NOT_USERS:
            return False
        spec = _variables(sys.modules[package]).get("__spec__") if sys.modules.get(package) else None
        return package == self._package or not is_installed_file(getattr(spec, "origin", None) or "")

    def _parts(self, value: Any) -> list[Any]:
        """Those that cannot be replaced, but that may hold settings themselves."""
        kind = type(value)
        if kind is CodeType:
            return [one for one in value.co_consts if type(one) is CodeType]
        if kind is FunctionType:
            is_users = self._is_users(value.__globals__.get("__name__"))
            own = [value.__code__, value.__globals__] if is_users else []
            return [*own, *(value.__closure__ or ()), *vars(value).values()]
        if kind in (staticmethod, classmethod, property):
            return [value.fget if kind is property else value.__func__]
        if issubclass(kind, ModuleType):
            return [_variables(value)] if self._is_users(_variables(value).get("__name__")) else []
        if issubclass(kind, type):
            return list(value.__bases__)
        is_open = kind in (SimpleNamespace, argparse.Namespace) or self._is_users(_module_of(kind))
        return [kind, _variables(value)] if is_open else []

    def _is_holder(self, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, type):
            return self._is_users(_module_of(value))
        if issubclass(kind, dict | list | set):
            return len(value) <= _MAX_ITEMS or _is_namespace(value)
        return kind is CellType or (bool(slots_of(kind)) and self._is_users(_module_of(kind)))


def _variables(value: Any) -> dict[str, Any]:
    """None of its own code runs: a lazy module would import."""
    with contextlib.suppress(AttributeError):
        return object.__getattribute__(value, "__dict__")
    return {}


def _module_of(kind: type) -> object:
    return vars(kind).get("__module__", "builtins")


def _is_namespace(holder: Any) -> bool:
    """A class, or the variables of a module."""
    return issubclass(type(holder), type) or (type(holder) is dict and "__name__" in holder)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in (int, float, str) and one == other)
