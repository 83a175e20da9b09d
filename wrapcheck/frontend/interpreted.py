"""Lets Triton's compiler take the functions that were defined under `TRITON_INTERPRET=1`.

With that setting `triton.jit` makes an InterpretedFunction, also of Triton's own library. The compiler takes
only a JITFunction, and finds each by its name in some module. So the objects themselves change class.
"""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import triton.language as tl
from triton import knobs
from triton.runtime import JITFunction, KernelInterface
from triton.runtime.interpreter import InterpretedFunction

_as_jitted: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()  # the attributes of each


class _SameLayout(KernelInterface):
    """Python lets an object change class only if the first bases of both classes lead to a common one."""


class _Jitted(_SameLayout, JITFunction):
    pass


def register(function: Any) -> None:
    """Prepares an InterpretedFunction for `compilable`, even if TRITON_INTERPRET has since been unset."""
    if isinstance(function, InterpretedFunction) and function not in _as_jitted:
        _as_jitted[function] = vars(JITFunction(function.fn, **function.kwargs))


@contextlib.contextmanager
def compilable() -> Iterator[None]:
    """Within it, every Triton function is a JITFunction."""
    functions = []
    # Searching the heap is slow, so it is done only where the interpreter is known to be in use.
    if knobs.runtime.interpret or _as_jitted or isinstance(tl.sum, InterpretedFunction):
        functions = [one for one in gc.get_referrers(InterpretedFunction) if type(one) is InterpretedFunction]
    with contextlib.ExitStack() as undo:
        if functions:
            undo.enter_context(knobs.runtime.scope())
            knobs.runtime.interpret = False
            for name, original in _left_patched().items():
                undo.enter_context(patch.object(tl.core, name, original))
        for function in functions:
            register(function)
            undo.callback(_become, function, InterpretedFunction, vars(function))
            _become(function, _Jitted, _as_jitted[function])
            if function.__module__.startswith("triton.language") and hasattr(tl.tensor, function.__name__):
                undo.enter_context(patch.object(tl.tensor, function.__name__, function))  # as in `x.sum()`
        yield


def _left_patched() -> dict[str, Any]:
    """A run of the interpreter restores `tl` but leaves `tl.core` patched. These are the originals."""
    originals = {}
    for name, value in vars(tl.core).items():
        home = getattr(getattr(value, "func", value), "__module__", None)
        if value is print or home == "triton.runtime.interpreter":
            originals[name] = getattr(tl, name, None) or value.__kwdefaults__["member"]
    return originals


def _become(function: Any, kind: Any, attributes: dict[str, Any]) -> None:
    function.__class__, function.__dict__ = kind, attributes
