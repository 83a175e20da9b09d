"""What each launches.py imports. The same function then runs on stand-ins, or on a GPU."""

import functools
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import labkit
from tools.corpus.library import Library

make: Callable[[labkit.Tensor, str], Any] = labkit.stand_in  # gpu.py puts real arrays in its place
_loaded: set[str] = set()


def tensor(
    *shape: int, dtype: str = "bfloat16", fill: Any = "pattern", arrays: str = "torch", **more: Any
) -> Any:
    return make(labkit.Tensor(shape, dtype, fill, **more), arrays)


def floats(*shape: int, fill: Any = "pattern", arrays: str = "torch") -> Any:
    return tensor(*shape, dtype="float32", fill=fill, arrays=arrays)


def indices(*shape: int, below: int, dtype: str = "int64") -> Any:
    return make(labkit.Tensor(shape, dtype, range=(0, below - 1)), "torch")


def both_ways(function: Any, *args: Any, **options: Any) -> Any:
    """Calls a function or an `autograd.Function`, and then its backward pass."""
    import torch

    def tracked(arg: Any) -> Any:
        """A copy, as a leaf cannot be changed in place."""
        return arg.requires_grad_().clone() if torch.is_tensor(arg) and arg.is_floating_point() else arg

    results = getattr(function, "apply", function)(*map(tracked, args), **options)
    first = results[0] if isinstance(results, tuple) else results
    first.backward(torch.ones_like(first))
    return results


def load(module: str) -> Any:
    """Imports it, even from a package that is `hollow`."""
    _loaded.add(module)
    return importlib.import_module(module)


def hollow(pattern: str, **known: Any) -> None:
    """Leaves out the modules that match, which would need the library to be built or its dependencies.

    A name that is imported from one is its value in `known`, or else a mock.
    """
    sys.meta_path[:] = [_Hollow(pattern, known), *(f for f in sys.meta_path if not isinstance(f, _Hollow))]


class _Hollow:
    def __init__(self, pattern: str, known: dict[str, Any]) -> None:
        self.pattern, self.known = pattern, known

    def find_spec(self, name: str, path: Sequence[str] | None, *_: Any) -> ModuleSpec | None:
        if name in _loaded or not re.fullmatch(self.pattern, name):
            return None
        spec, real = ModuleSpec(name, self), PathFinder.find_spec(name, path)  # type: ignore[arg-type]
        spec.submodule_search_locations = list((real and real.submodule_search_locations) or ())
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def missing(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            return MagicMock(name=name)

        vars(module).update(self.known, __getattr__=missing)


def enter(library: Library) -> None:
    """Makes it importable in this process, with each autotuner cut to its first configuration."""
    from triton.runtime import Autotuner

    sys.path[:0] = [str(release.unpacked()) for release in (library.release, *library.needs)]
    every = Autotuner.__init__

    @functools.wraps(every)
    def first(tuner: Any, *args: Any, **options: Any) -> None:
        every(tuner, *args, **options)
        tuner.configs = tuner.configs[:1]

    Autotuner.__init__ = first
