"""Notes how the CPU could compute a small stand-in, for a test that reads values while it sets up a call.

Nothing is computed until it is read. What a kernel writes has no recipe, nor has anything made from that.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from wrapcheck.capture.storage import Recipe, Storage

_MAX_BYTES = 2**27  # of one storage
_MAX_COST = 2**29  # bytes, along one chain of ops
_MAX_DEPTH = 40  # of ops that wait for each other
_OVERWRITES = ("copy_", "fill_", "zero_", "uniform_", "normal_", "random_", "bernoulli_", "exponential_")


@dataclass(frozen=True)
class _Part:
    """A view of a storage, as that was before an op."""

    storage: Storage
    recipe: Recipe | None
    nbytes: int
    dtype: Any
    layout: tuple[Any, ...]

    @classmethod
    def of(cls, tensor: torch.Tensor, storage: Storage) -> "_Part":
        layout = tuple(tensor.shape), tuple(tensor.stride()), tensor.storage_offset()
        return cls(storage, storage.recipe, tensor.untyped_storage().nbytes(), tensor.dtype, layout)

    def memory(self) -> torch.Tensor:
        return self.recipe.value if self.recipe else torch.zeros(self.nbytes, dtype=torch.uint8, device="cpu")

    def within(self, memory: torch.Tensor) -> torch.Tensor:
        whole = memory[: self.nbytes - self.nbytes % self.dtype.itemsize]
        return whole.view(self.dtype).as_strided(*self.layout)


class Op:
    """One call of an op, with its arguments as they were before it."""

    def __init__(self, func: Any, args: Any, options: Any, storage_of: Callable[[Any], Storage]) -> None:
        def kept(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return _Part.of(value, storage_of(value)) if value.is_meta else value.clone()
            return torch.device("cpu") if isinstance(value, torch.device) else value

        self.func, self.storage_of, name = func, storage_of, func.overloadpacket.__name__
        self.given = tree_map(kept, (args, options))
        self.parts = [leaf for leaf in tree_leaves(self.given) if isinstance(leaf, _Part)]
        needed = self.parts
        covers = name in _OVERWRITES and args[0].nbytes == args[0].untyped_storage().nbytes()
        if covers or name.endswith("_like") or name.startswith("new_"):  # only its shape counts
            needed = self.parts[1:]
        self.depth = 1 + max((part.recipe.depth for part in needed if part.recipe), default=0)
        self.cost = max((part.nbytes + part.recipe.cost for part in needed if part.recipe), default=0)
        self.is_possible = (
            self.cost <= _MAX_COST
            and "empty" not in name
            and all(part.recipe for part in needed)
            and all(part.nbytes <= _MAX_BYTES for part in self.parts)
        )
        self._written: set[Storage] = set()

    @cached_property
    def _run(self) -> tuple[Any, dict[Storage, torch.Tensor]]:
        memories = {part.storage: part.memory() for part in self.parts}
        memories |= {storage: memories[storage].clone() for storage in self._written}
        args, options = tree_map(
            lambda leaf: leaf.within(memories[leaf.storage]) if isinstance(leaf, _Part) else leaf, self.given
        )
        return self.func(*args, **options), memories

    def result(self) -> Any:
        """On the CPU; or None if it cannot be had."""
        with _plainly(), contextlib.suppress(RuntimeError, IndexError):  # the CPU lacks some ops
            return self._run[0] if self.is_possible else None
        return None

    def leave(self, result: Any, made: list[torch.Tensor], changed: list[torch.Tensor]) -> None:
        """Gives a recipe to each storage that the op has filled."""
        if not self.is_possible or any(tensor.untyped_storage().nbytes() > _MAX_BYTES for tensor in made):
            return
        self._written = set(map(self.storage_of, changed))
        makers = {storage: partial(self._changed, storage) for storage in self._written}
        for k, tensor in enumerate(tree_leaves(result)):
            if any(tensor is one for one in made):
                part = _Part.of(tensor, self.storage_of(tensor))
                makers[part.storage] = partial(self._made, k, part)
        if self.depth > _MAX_DEPTH and self.result() is None:
            return
        for storage, make in makers.items():
            storage.recipe = Recipe(make, self.depth if self.depth <= _MAX_DEPTH else 0, self.cost)

    def _changed(self, storage: Storage) -> torch.Tensor:
        return self._run[1][storage]

    def _made(self, k: int, part: _Part) -> torch.Tensor:
        memory = torch.zeros(part.nbytes, dtype=torch.uint8, device="cpu")
        part.within(memory).copy_(tree_leaves(self._run[0])[k])
        return memory


def reader(tensor: torch.Tensor, storage: Storage) -> Callable[[], torch.Tensor | None]:
    """Gives a copy on the CPU of what it holds now, or None."""
    part = _Part.of(tensor, storage)

    def read() -> torch.Tensor | None:
        with _plainly(), contextlib.suppress(RuntimeError, IndexError):
            return part.within(part.memory()).clone() if part.recipe else None
        return None

    return read


@contextlib.contextmanager
def _plainly() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.inference_mode():
        yield
