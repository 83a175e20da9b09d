"""Reads and writes what a container, a class, a closure's cell or an object with slots holds."""

import contextlib
from collections import OrderedDict
from types import CellType, MemberDescriptorType
from typing import Any

Contents = dict[Any, Any]  # by key, index, member or attribute's name


def slots_of(kind: type) -> dict[str, Any]:
    """Their descriptors, which a subclass's property cannot hide."""
    if kind is CellType:
        return {"cell_contents": vars(kind)["cell_contents"]}
    members = (item for one in kind.__mro__ if "__slots__" in vars(one) for item in vars(one).items())
    return {name: member for name, member in members if type(member) is MemberDescriptorType}


def contents_of(holder: Any) -> Contents:
    """A shallow copy."""
    kind = type(holder)
    if issubclass(kind, dict):
        return dict(dict.items(holder))
    if issubclass(kind, list):
        return dict(enumerate(holder))
    if issubclass(kind, set):
        return dict.fromkeys(holder)
    if issubclass(kind, type):
        return dict(vars(holder))
    contents = {}
    for name, slot in slots_of(kind).items():
        with contextlib.suppress(AttributeError, ValueError):  # it is empty
            contents[name] = slot.__get__(holder)
    return contents


def put(holder: Any, name: Any, contents: Contents) -> None:
    """Gives that name its value in `contents`, or else removes it. No method of a subclass runs."""
    kind = type(holder)
    if issubclass(kind, list):
        list.__setitem__(holder, slice(None), contents.values())
    elif issubclass(kind, set):
        (set.add if name in contents else set.discard)(holder, name)
    elif issubclass(kind, dict):
        base: Any = OrderedDict if issubclass(kind, OrderedDict) else dict
        _set_or_delete(base.__setitem__, base.__delitem__, (holder, name), name, contents)
    elif issubclass(kind, type):
        _set_or_delete(type.__setattr__, type.__delattr__, (holder, name), name, contents)
    else:
        slot = slots_of(kind)[name]
        _set_or_delete(slot.__set__, slot.__delete__, (holder,), name, contents)


def _set_or_delete(set_: Any, delete: Any, place: tuple[Any, ...], name: Any, contents: Contents) -> None:
    if name in contents:
        set_(*place, contents[name])
    else:
        delete(*place)
