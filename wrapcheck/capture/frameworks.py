"""Each framework has modules here, whose `patches` swap its ways to a device for ours until a block ends."""

import contextlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np

from wrapcheck.capture.recorder import Place, Recorder, Undecided, running
from wrapcheck.capture.storage import View
from wrapcheck.model.errors import LabkitError, Unavailable
from wrapcheck.model.launch import Tensor

_FRAMEWORKS = {
    "cupy": ("cupy_arrays", "cupy_kernels"),
    "torch": ("torch_tensors", "torch_limits"),
    "triton": ("triton_kernels",),
}
_REFUSAL = re.compile(r"(cupy\._core|^Unsupported type).*StandIn")  # by CuPy's compiled functions


def stand_in(tensor: Tensor, arrays: str = "torch", name: str | None = None) -> Any:
    """A PyTorch tensor, or with `arrays="cupy"` a CuPy array, that has the shape and the fill of `tensor`.

    It takes no memory, and serves within `checking`. `name` is what reports call it.
    """
    if not isinstance(tensor, Tensor):
        raise LabkitError(f"a stand-in is made from a labkit.Tensor, not a {type(tensor).__name__}")
    if arrays not in ("cupy", "torch"):
        raise LabkitError(f'arrays must be "torch" or "cupy", not {arrays!r}')
    if not is_installed(arrays):
        raise Unavailable(f"stand-ins for {arrays} need that package, and it is not installed")
    importlib.import_module(arrays)  # which may patch it, and so import our module for it
    return _module(_FRAMEWORKS[arrays][0]).stand_in(View.of(tensor, name))


def is_installed(package: str) -> bool:
    return bool(sys.modules.get(package) or importlib.util.find_spec(package))


@contextlib.contextmanager
def catching(arch: str | None) -> Iterator[Recorder]:
    """The block ends early if it cannot be followed, and the recorder then says why."""
    if running:
        raise LabkitError("launches are already being caught: one check cannot run inside another")
    recorder = Recorder(arch)
    with contextlib.ExitStack() as undo:
        running.append(recorder)
        undo.callback(running.clear)
        undo.enter_context(np.errstate(over="log", call=_Overflows(recorder)))
        imports = _Imports(undo)
        sys.meta_path.insert(0, imports)
        undo.callback(sys.meta_path.remove, imports)
        for package in filter(sys.modules.get, _FRAMEWORKS):
            imports.patch(package)
        try:
            yield recorder
        except Undecided:
            pass
        except Exception as error:
            if not _needs_a_device(error):
                raise
            line = _last_own_line(error)
            recorder.doubts.append(f"On {line}, the launcher uses a part of CuPy that needs real arrays.")
        with contextlib.suppress(Undecided):
            recorder.settle(recorder.storages)


def _module(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}")


def _needs_a_device(error: Exception) -> bool:
    refused = isinstance(error, TypeError) and bool(_REFUSAL.search(str(error)))
    inner = (
        isinstance(error, AttributeError)
        and type(error.obj).__name__ == "StandIn"
        and str(error.name)[0] == "_"
    )
    return refused or (inner) or type(error).__module__.startswith("cupy_backends")


def _last_own_line(error: Exception) -> Place:
    entry, place = error.__traceback__, Place("", 0)
    while entry:
        if not str(entry.tb_frame.f_globals.get("__name__")).startswith(("cupy", "wrapcheck")):
            place = Place(entry.tb_frame.f_code.co_filename, entry.tb_lineno)
        entry = entry.tb_next
    return place


class _Overflows:
    """Python's integers cannot wrap, but NumPy's can, and a kernel then gets the wrong number."""

    def __init__(self, recorder: Recorder) -> None:
        self.doubts = recorder.doubts

    def write(self, message: str) -> None:
        if "in scalar" in message:
            self.doubts.append(
                f"On {Place.here()}, arithmetic on NumPy's scalars overflows. Use Python's own."
            )


class _Imports:
    """Patches a framework that is first imported within the block. To import them all would take seconds."""

    def __init__(self, undo: contextlib.ExitStack) -> None:
        self.undo, self.seen = undo, set[str]()

    def patch(self, package: str) -> None:
        for name in _FRAMEWORKS[package]:
            for patch in _module(name).patches():
                self.undo.enter_context(patch)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in _FRAMEWORKS or name in self.seen:
            return None
        self.seen.add(name)
        spec = importlib.util.find_spec(name)
        self.seen.remove(name)
        loader: Any = spec and spec.loader

        def execute(module: Any) -> None:
            del loader.exec_module
            loader.exec_module(module)
            if running:
                self.patch(name)

        if loader:
            loader.exec_module = execute
        return spec
