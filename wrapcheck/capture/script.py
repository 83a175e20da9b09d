"""Finds a launcher in a Python file, and calls it on stand-ins."""

import ast
import contextlib
import functools
import inspect
import linecache
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from wrapcheck.capture.frameworks import is_installed, stand_in
from wrapcheck.capture.recorder import NotComputed, Recorder, recorder
from wrapcheck.frontend.source import MAX_SOURCE_BYTES
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import read_text
from wrapcheck.model.launch import Launcher, Struct, Tensor


class Script:
    """A file, which is run once, at the first call; or a function that is there already."""

    def __init__(self, source: Path | Callable[..., Any]) -> None:
        self.path = source.resolve() if isinstance(source, Path) else None
        self.function = None if isinstance(source, Path) else source
        self.text = read_text(source, MAX_SOURCE_BYTES) if isinstance(source, Path) else ""
        self.module: ModuleType | None = None
        self.modules: dict[str, ModuleType] = {}  # the file's own and its neighbours', between calls

    def call(self, launcher: Launcher, recorder: Recorder) -> None:
        with self._importable(self.path) if self.path else contextlib.nullcontext():
            function = self.function or self._find(launcher.name, recorder)
            arrays = launcher.arrays or self.arrays(function)
            args = {name: _argument(name, value, arrays, recorder) for name, value in launcher.args.items()}
            if any(kind.__module__ == "torch.autograd.function" for kind in getattr(function, "__mro__", ())):
                from wrapcheck.capture.torch_backward import forward_and_backward

                function = forward_and_backward(function)
            try:
                function(**args) if _takes_by_name(function, args) else function(*args.values())
            except AttributeError as error:
                if isinstance(error.obj, Tensor):
                    error.add_note(
                        "PyTorch is not installed, so the launcher was given labkit's own Tensors."
                    )
                raise

    @contextlib.contextmanager
    def _importable(self, path: Path) -> Iterator[None]:
        """As if it were imported from where it lies. Another folder may have modules of the same names."""
        root, before = _root(path), set(sys.modules)
        sys.path.insert(0, str(root))
        sys.modules.update({name: module for name, module in self.modules.items() if name not in before})
        try:
            yield
        finally:
            sys.path.remove(str(root))
            for name in set(sys.modules) - before if str(root) not in sys.path else ():
                file = vars(sys.modules[name] or sys).get("__file__")
                if (
                    file and Path(file).is_relative_to(root / name.partition(".")[0])
                ) or file == f"{root / name}.py":
                    self.modules[name] = sys.modules.pop(name)

    def _find(self, name: str, recorder: Recorder, in_part: bool = False) -> Any:
        """`in_part`: the file may end where it needs values that were never computed."""
        assert self.path
        if self.module is None:
            package = ".".join(self.path.parent.relative_to(_root(self.path)).parts)
            module = ModuleType(f"{package}.{self.path.stem} (checked)".lstrip("."))
            vars(module).update(__file__=str(self.path), __package__=package)
            linecache.checkcache(str(self.path))
            sys.modules[module.__name__] = module
            doubts = len(recorder.doubts)
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except NotComputed:
                if not in_part:
                    raise
                del recorder.doubts[doubts:]
            finally:
                del sys.modules[module.__name__]
            self.module = module
            recorder.start_again()  # what the file launches by itself is not the launcher's doing
        try:
            function = functools.reduce(getattr, name.split("."), self.module)
        except AttributeError:
            own = (
                n
                for n, v in vars(self.module).items()
                if inspect.isfunction(v) and v.__module__ == self.module.__name__
            )
            raise LabkitError(
                f"{self.path.name} has no function {name!r}; it has: {', '.join(own) or 'none'}"
            ) from None
        if not callable(function) or type(function).__module__.startswith(("triton", "cupy")):
            raise LabkitError(
                f"{name} is a {type(function).__name__}: name the function that launches the kernel"
            )
        return function

    def arrays(self, function: Any) -> str | None:
        if self.path:
            imports = (
                node
                for node in ast.walk(ast.parse(self.text))
                if isinstance(node, ast.Import | ast.ImportFrom)
            )
            names = [getattr(node, "module", None) or alias.name for node in imports for alias in node.names]
        else:
            values = getattr(underlying(function), "__globals__", {}).values()
            names = [v.__name__ if inspect.ismodule(v) else type(v).__module__ for v in list(values)]
        if any(name.partition(".")[0] in ("cupy", "cupyx") for name in names):
            return "cupy"
        return "torch" if is_installed("torch") else None


def function_in(source: str | os.PathLike[str], name: str, *, backward: bool = False) -> Callable[..., Any]:
    """A function of a module, or of a .py file, for a launcher to call.

    The file is run as far as it goes with no GPU. With `backward`, each call also runs the backward pass.
    """
    script = Script(Path(source)) if str(source).endswith(".py") else None

    def call(*args: Any, **options: Any) -> Any:
        with script._importable(script.path) if script and script.path else contextlib.nullcontext():
            if script:
                function = script._find(name, recorder(), in_part=True)
            else:
                function = pkgutil.resolve_name(f"{source}:{name}")
            return (then_backward(function) if backward else function)(*args, **options)

    return call


def underlying(function: Any) -> Any:
    """The function or the method that a wrapper, a `partial` or a callable object runs."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return underlying(function.func)
    if inspect.isroutine(function) or inspect.isclass(function):
        return function
    return getattr(function, "forward", function.__call__)


def then_backward(function: Callable[..., Any]) -> Callable[..., None]:
    from wrapcheck.capture.torch_backward import with_backward

    return with_backward(function)


def _root(path: Path) -> Path:
    """The folder above the file's package."""
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def _argument(name: str, value: Any, arrays: str | None, recorder: Recorder) -> Any:
    if isinstance(value, Struct):
        raise LabkitError(f"argument {name!r} is a struct, which a Python launcher cannot take")
    if not isinstance(value, Tensor):
        return value
    recorder.given[name] = value
    if arrays:
        return stand_in(value, arrays, name)
    recorder.view(value).storage.name = name
    return value


def _takes_by_name(function: Callable[..., Any], args: dict[str, Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return args.keys() <= {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
