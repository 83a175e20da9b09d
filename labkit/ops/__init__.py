"""The ops, one to a folder. Each folder's `OPS` lists what it holds, so a new op changes no other file."""

import difflib
import importlib
import pkgutil
from collections.abc import Sequence

from labkit.ops.op import Op
from wrapcheck import LabkitError


def names(unlisted: bool = False) -> list[str]:
    """In the order of the lessons."""
    found = [op for folder in _folders() for op in _ops_in(folder) if op.listed or unlisted]
    return [op.name for op in sorted(found, key=lambda op: op.lesson)]


def get(name: str) -> Op:
    """The op called `name`, such as "lerp" or "sweep/fold"."""
    folder = name.partition("/")[0]
    for op in _ops_in(folder) if folder in _folders() else ():
        if op.name == name:
            return op
    near = difflib.get_close_matches(name, names(), n=1)
    hint = f"did you mean {near[0]}?" if near else "`labkit list` shows them all"
    raise LabkitError(f"there is no op called {name!r}: {hint}")


def _folders() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def _ops_in(folder: str) -> Sequence[Op]:
    ops: Sequence[Op] = importlib.import_module(f"{__name__}.{folder}").OPS
    return ops
