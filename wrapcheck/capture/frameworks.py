"""Each framework has modules here, whose `patches` swap its ways to a device for ours until a block ends."""

import contextlib
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import FrameType
from typing import Any

import numpy as np

from wrapcheck.capture import concurrency
from wrapcheck.capture.recorder import (
    NO_LIMIT,
    Budget,
    NotComputed,
    Place,
    Recorder,
    Undecided,
    package_of,
    running,
    unsupported,
)
from wrapcheck.capture.storage import View
from wrapcheck.model.errors import LabkitError, Unavailable
from wrapcheck.model.launch import Tensor

_FRAMEWORKS = {
    "cupy": ("cupy_arrays", "cupy_kernels"),
    "torch": ("torch_tensors", "torch_limits"),
    "torch._dynamo": ("torch_compile",),
    "torch._higher_order_ops.triton_kernel_wrap": ("torch_wrap_triton",),
    "triton": ("triton_kernels",),
    "numba.cuda": ("numba_kernels",),
}
# Packages that launch kernels in ways of their own. Without a GPU they raise, and their names explain why.
_UNSUPPORTED = {
    **dict.fromkeys(("numba.cuda", "numba_cuda"), "Numba"),
    **{"pycuda": "PyCUDA", "warp": "Warp", "taichi": "Taichi", "tilelang": "TileLang", "cutlass": "CUTLASS"},
}
TORCH_RELEASES = "2.4 to 2.13"
_NO_DATA = re.compile(r"copy out of meta tensor|for 'meta' device|tensors on meta")  # PyTorch's words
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
    if running and arrays in running[-1].unpatched:
        raise Unavailable(running[-1].unpatched[arrays])
    return _module(_FRAMEWORKS[arrays][0]).stand_in(View.of(tensor, name))


def is_installed(package: str) -> bool:
    return bool(sys.modules.get(package) or importlib.util.find_spec(package))


@contextlib.contextmanager
def catching(arch: str | None, budget: Budget = NO_LIMIT) -> Iterator[Recorder]:
    """The block ends early if it cannot be followed, and the recorder then says why."""
    if running:
        raise LabkitError("launches are already being caught: one check cannot run inside another")
    recorder = Recorder(arch, budget)
    with contextlib.ExitStack() as undo:
        running.append(recorder)
        undo.callback(running.clear)
        undo.enter_context(np.errstate(over="log", call=_Overflows(recorder)))
        undo.enter_context(concurrency.watching(recorder))
        imports = _Imports(undo, recorder)
        sys.meta_path.insert(0, imports)
        undo.callback(sys.meta_path.remove, imports)
        for package in filter(sys.modules.get, _FRAMEWORKS):
            imports.patch(package)
        try:
            yield recorder
        except Undecided as stop:
            recorder.stops.append(stop)
        except Exception as error:
            place = _last_own_line(error)
            if isinstance(error, NotImplementedError | BufferError) and _NO_DATA.search(str(error)):
                recorder.doubt(place, "reads the storage of a tensor, which holds no values.")
                recorder.stops.append(NotComputed(recorder.doubts[-1], place))
            elif what := _unsupported_use(error, recorder):
                recorder.doubt(place, what)
                recorder.stops.append(Undecided(recorder.doubts[-1]))
            else:
                raise
        with contextlib.suppress(Undecided):
            recorder.settle(recorder.storages)


def _module(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{name}")


def _unsupported_use(error: Exception, recorder: Recorder) -> str | None:
    """What the launcher did, if the error comes from a limit of ours and not from a mistake in it."""
    if _needs_a_device(error):
        return "uses a part of CuPy that needs real arrays."
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if name := _unsupported_in(frame):
            return unsupported(name)
        if (package := package_of(frame)) in recorder.unpatched:
            return f"uses PyTorch. {recorder.unpatched[package]}"
    return None


def _unsupported_in(frame: FrameType) -> str | None:
    module = f"{frame.f_globals.get('__name__')}."
    return next((name for package, name in _UNSUPPORTED.items() if module.startswith(f"{package}.")), None)


def _needs_a_device(error: Exception) -> bool:
    refused = isinstance(error, TypeError) and bool(_REFUSAL.search(str(error)))
    inner = (
        isinstance(error, AttributeError)
        and type(error.obj).__name__ == "StandIn"
        and str(error.name)[0] == "_"
    )
    return refused or (inner) or type(error).__module__.startswith("cupy_backends")


def _last_own_line(error: Exception) -> Place:
    place = Place("", 0)
    for frame, line in traceback.walk_tb(error.__traceback__):
        if _unsupported_in(frame):
            break
        if not package_of(frame).startswith(("cupy", "wrapcheck", "torch", "importlib")):
            place = Place(frame.f_code.co_filename, line)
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

    def __init__(self, undo: contextlib.ExitStack, recorder: Recorder) -> None:
        self.undo, self.recorder, self.seen = undo, recorder, set[str]()

    def patch(self, package: str) -> None:
        """A PyTorch that we cannot patch is left alone: it launches no kernel that we would check."""
        if (root := package.partition(".")[0]) in self.recorder.unpatched:
            return
        try:
            with contextlib.ExitStack() as patches:
                for name in _FRAMEWORKS[package]:
                    for patch in _module(name).patches():
                        patches.enter_context(patch)
                self.undo.push(patches.pop_all())
        except (ImportError, AttributeError) as error:
            if root != "torch":
                raise
            release = getattr(sys.modules[root], "__version__", "of an unknown release")
            self.recorder.unpatched[root] = (
                f"labkit supports PyTorch {TORCH_RELEASES}, and cannot work with PyTorch {release}: {error}"
            )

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
