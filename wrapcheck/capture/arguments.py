"""The arguments of a call, taken apart so that it can be made again with other tensors and integers."""

import enum
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wrapcheck.capture.held import Held, held, is_array, is_stand_in

_MAX_ITEMS = 64  # of a list or a dict that is taken apart
_MAX_DEPTH = 3
_MAX_ON_HOST = 1024  # elements of a host array that are written out
Path = tuple[int | str, ...]  # a position or a keyword, and then the keys within that argument


@dataclass(frozen=True)
class Node:
    """One argument, or a part of one. Both functions are given something for each of the call's slots."""

    make: Callable[[Sequence[Any]], Any]  # from their values
    code: Callable[[Sequence[str]], str]  # from their names: Python source that does the same


@dataclass
class Arguments:
    """A slot is a tensor on the GPU or an integer. `objects` are passed as they are, and have no source."""

    on_gpu: Callable[[Any], bool]
    args: list[Node] = field(default_factory=list)
    options: dict[str, Node] = field(default_factory=dict)
    slots: list[tuple[Path, Held | int]] = field(default_factory=list)
    objects: list[Any] = field(default_factory=list)
    floats: dict[Path, float] = field(default_factory=dict)  # a call takes them as they are here
    imports: set[str] = field(default_factory=set)  # that the source needs
    _seen: dict[int, Node] = field(default_factory=dict)  # so that a tensor which is given twice stays one

    @classmethod
    def of(
        cls, args: Iterable[Any], options: Mapping[str, Any], on_gpu: Callable[[Any], bool] = is_stand_in
    ) -> "Arguments":
        new = cls(on_gpu)
        new.args = [new._node(value, (k,)) for k, value in enumerate(args)]
        new.options = {name: new._node(value, (name,)) for name, value in options.items()}
        return new

    def call(self, function: Callable[..., Any], values: Sequence[Any]) -> None:
        options = {name: node.make(values) for name, node in self.options.items()}
        function(*(node.make(values) for node in self.args), **options)

    def code(self, names: Sequence[str]) -> str:
        """What stands between the brackets of the call."""
        said = [node.code(names) for node in self.args]
        for name, node in self.options.items():
            value = node.code(names)
            said.append(f"{name}={value}" if name.isidentifier() else f"**{{{name!r}: {value}}}")
        return ", ".join(said)

    def _node(self, value: Any, path: Path) -> Node:
        if self.on_gpu(value):
            if id(value) not in self._seen:
                found = held(value)
                self._seen[id(value)] = self._tensor(found, path) if found else self._object(value)
            return self._seen[id(value)]
        if type(value) is int:
            return self._slot(value, path)
        if issubclass(type(value), np.integer):
            kind, inner = type(value), self._slot(int(value), path)
            self.imports.add("numpy")
            return Node(lambda v: kind(inner.make(v)), lambda n: f"numpy.{kind.__name__}({inner.code(n)})")
        if _is_container(value) and len(path) <= _MAX_DEPTH:
            return self._container(value, path)
        if code := self._literal(value):
            if type(value) is float:
                self.floats[path] = value
                return Node(lambda _: self.floats[path], lambda _: code)
            kept = value.copy() if type(value) is np.ndarray else value
            return Node(lambda _: kept, lambda _: code)
        return self._object(value)

    def _slot(self, value: Held | int, path: Path) -> Node:
        self.slots.append((path, value))
        k = len(self.slots) - 1
        return Node(lambda values: values[k], lambda names: names[k])

    def _tensor(self, found: Held, path: Path) -> Node:
        slot, is_torch = self._slot(found, path), found.arrays == "torch"
        other_type, suffix = found.stored_as != found.dtype, ""
        if other_type and is_torch:
            self.imports.add("torch")
            suffix += f".view(torch.{found.dtype})"
        elif other_type:
            suffix += f".view({found.dtype!r})"
        if found.tracked:
            suffix += ".requires_grad_()"

        def make(values: Sequence[Any]) -> Any:
            tensor = slot.make(values)
            if other_type:
                tensor = tensor.view(getattr(sys.modules["torch"], found.dtype) if is_torch else found.dtype)
            return tensor.requires_grad_() if found.tracked else tensor

        return Node(make, lambda names: slot.code(names) + suffix)

    def _container(self, value: Any, path: Path) -> Node:
        if type(value) is dict:
            items = {key: self._node(item, (*path, key)) for key, item in value.items()}
            return Node(
                lambda v: {key: node.make(v) for key, node in items.items()},
                lambda n: "{" + ", ".join(f"{key!r}: {node.code(n)}" for key, node in items.items()) + "}",
            )
        kind: Any = type(value)
        nodes = [self._node(item, (*path, k)) for k, item in enumerate(value)]
        form = {list: "[{}]", tuple: "tuple([{}])"}.get(kind, "torch.Size([{}])")
        if kind not in (list, tuple):
            self.imports.add("torch")
        return Node(
            lambda v: kind([node.make(v) for node in nodes]),
            lambda n: form.format(", ".join(node.code(n) for node in nodes)),
        )

    def _object(self, value: Any) -> Node:
        self.objects.append(value)
        return Node(lambda _: value, lambda _: f"<{type(value).__name__} {id(value)}>")

    def _literal(self, value: Any) -> str | None:
        """Source that makes a value which holds no size."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or kind in (bool, float, str, bytes):
            return repr(value)
        if found := _from_a_module(value):
            self.imports.add(found[0])
            return found[1]
        return None


def _from_a_module(value: Any) -> tuple[str, str] | None:
    """The module to import, and the source."""
    kind = type(value)
    if kind.__module__ == "torch" and kind.__name__ == "dtype":
        return "torch", str(value)
    if kind.__module__ == "torch" and kind.__name__ == "device":
        return "torch", f"torch.device({str(value)!r})"
    if issubclass(kind, np.dtype) and value.kind in "biufc":
        return "numpy", f"numpy.dtype({value.name!r})"
    if issubclass(kind, np.floating | np.bool_):
        return "numpy", f"numpy.{kind.__name__}(float({str(float(value))!r}))"
    if is_array(value) and not is_stand_in(value) and math.prod(value.shape) <= _MAX_ON_HOST:
        package = kind.__module__.partition(".")[0]
        dtype = str(value.dtype).removeprefix("torch.")
        if package == "torch" and "int" in dtype:
            return "torch", f"torch.tensor({value.tolist()}, dtype=torch.{dtype}, device='cpu')"
        if package == "numpy" and "int" in dtype:
            return "numpy", f"numpy.array({value.tolist()}, {dtype!r})"
    is_member = issubclass(kind, enum.Enum)
    if is_member or issubclass(kind, type) or inspect.isfunction(value):
        owner: Any = kind if is_member else value
        name = f"{owner.__qualname__}.{value.name}" if is_member else owner.__qualname__
        if owner.__module__ != "__main__" and all(map(str.isidentifier, name.split("."))):
            return "pkgutil", f"pkgutil.resolve_name({f'{owner.__module__}:{name}'!r})"
    return None


def _is_container(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return len(value) <= _MAX_ITEMS and all(type(key) is str for key in value)
    is_size = (kind.__module__, kind.__name__) == ("torch", "Size")
    return (kind in (list, tuple) or is_size) and len(value) <= _MAX_ITEMS


def has_stand_in(values: Iterable[Any], depth: int = 0) -> bool:
    for value in values:
        if is_stand_in(value):
            return True
        if depth < _MAX_DEPTH and _is_container(value):
            items = value.values() if type(value) is dict else value
            if has_stand_in(items, depth + 1):
                return True
    return False
