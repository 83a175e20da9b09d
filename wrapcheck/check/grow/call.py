"""One call of a function: how to make it again, and how to write it down."""

import inspect
import keyword
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wrapcheck.capture import Caught, Script
from wrapcheck.capture.arguments import Arguments
from wrapcheck.capture.held import Held, with_computed
from wrapcheck.capture.recorder import is_installed_file
from wrapcheck.capture.script import then_backward, underlying

_RESERVED = ("function", "labkit", "torch", "numpy", "pkgutil", "tuple", "float")  # by a saved launcher


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    arguments: Arguments
    launches: tuple[Caught, ...] | None = None  # those that it made, if it was seen
    backward: bool = False  # the backward pass follows it

    @cached_property
    def _defined(self) -> Any:
        """What the user wrote: for the `apply` of an `autograd.Function`, that class."""
        owner = getattr(self.function, "__self__", None)
        if inspect.isclass(owner) and self.function.__name__ == "apply":
            return owner
        return underlying(self.function)

    @property
    def name(self) -> str:
        name: str = getattr(self._defined, "__qualname__", type(self._defined).__name__)
        return f"{name}.apply" if inspect.isclass(self._defined) else name

    @property
    def path(self) -> Path | None:
        """Its file. A notebook's cell has none."""
        code = getattr(getattr(self._defined, "forward", self._defined), "__code__", None)
        return Path(code.co_filename).resolve() if code and Path(code.co_filename).is_file() else None

    @property
    def closure(self) -> object:
        """Tells apart functions that have one definition, and other variables."""
        return self.function if "<" in self.name else None

    @property
    def has_objects(self) -> bool:
        """Whether the caller gave it something that is not taken apart, as an argument or as its `self`."""
        is_plain = inspect.isfunction(self.function) or inspect.isclass(self._defined)
        return bool(self.arguments.objects) or not is_plain

    @cached_property
    def slots(self) -> dict[str, Held | int]:
        """Each is named after its parameter."""
        parameters, named = self._parameters(), dict[str, Held | int]()
        tensors = iter(with_computed([one for _, one in self.arguments.slots if isinstance(one, Held)]))
        for (first, *rest), value in self.arguments.slots:
            if isinstance(first, int):
                first = parameters[first] if first < len(parameters) else f"arg{first}"
            name = re.sub(r"\W|^(?=\d)", "_", "_".join(map(str, [first, *rest])), flags=re.ASCII) or "_"
            while name in named or name in _RESERVED or keyword.iskeyword(name):
                name += "_"
            named[name] = next(tensors) if isinstance(value, Held) else value
        return named

    @property
    def tensors(self) -> dict[str, Held]:
        return {name: value for name, value in self.slots.items() if isinstance(value, Held)}

    @cached_property
    def arrays(self) -> str | None:
        known = (tensor.arrays for tensor in self.tensors.values() if tensor.arrays)
        return next(known, None) or Script(self.function).arrays(self.function)

    @cached_property
    def script(self) -> Script:
        function = then_backward(self.function) if self.backward else self.function
        return Script(lambda *values: self.arguments.call(function, values))

    def _parameters(self) -> list[str]:
        """The names of those that are given by position."""
        is_class = inspect.isclass(self._defined)
        try:
            every = inspect.signature(self._defined.forward if is_class else self.function).parameters
        except (AttributeError, TypeError, ValueError):
            return []
        names = [p.name for p in every.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        takes_context = is_class and self._defined.setup_context.__module__.startswith("torch.")
        return names[1:] if takes_context else names

    def why_not_saved(self) -> str:
        if self.arguments.objects:
            return f"it takes a {type(self.arguments.objects[0]).__name__}, which a file cannot describe"
        is_bound = inspect.ismethod(self.function) and not inspect.isclass(self.function.__self__)
        is_object = not inspect.isroutine(self.function) and not hasattr(self.function, "__wrapped__")
        if not self.path or is_bound or is_object or not all(map(str.isidentifier, self.name.split("."))):
            return "its function cannot be imported from a file"
        return ""

    def source(self) -> str | Path:
        """The name of its module if that is installed, and otherwise its file."""
        assert self.path
        module = self._defined.__module__
        is_importable = module != "__main__" and module in sys.modules
        return module if is_importable and is_installed_file(self.path) else self.path

    def launcher_text(self) -> str:
        """A module whose function `launch` makes the call. It needs a variable SOURCE."""
        imports = "".join(f"import {name}\n" for name in sorted({*self.arguments.imports, "labkit"}))
        more = ", backward=True" if self.backward else ""
        return (
            f"{imports}\nfunction = labkit.function_in(SOURCE, {self.name!r}{more})\n\n\n"
            f"def launch({', '.join(self.slots)}):\n    function({self.arguments.code(list(self.slots))})\n"
        )
