"""Catches the calls of a `cupy.RawKernel`, and passes its arguments as CuPy does: unchecked."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np

from wrapcheck import gpu
from wrapcheck.capture import strings
from wrapcheck.capture.cupy_arrays import Pointer, StandIn
from wrapcheck.capture.recorder import Caught, DryLaunch, Place, give_up, launching, recorder
from wrapcheck.capture.storage import Storage, View
from wrapcheck.capture.swap import Patch, swap_in_extension
from wrapcheck.frontend import Kernel, compile_kernel
from wrapcheck.model.binding import Argument, Cell, Parameter
from wrapcheck.model.dtypes import DTYPES, dtype_of, is_float
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Tensor

_PYTHON = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
_shared: dict[tuple[str, str], int] = {}  # by code and name: the dynamic shared memory that was asked for


def patches() -> Iterator[Patch]:
    def unknowable(name: str, setter: Any = None) -> property:
        return property(
            lambda _: give_up(f"asks for a kernel's `{name}`, which only a GPU could tell."), setter
        )

    def ask(raw: Any, size: int) -> None:
        _shared[raw.code, raw.name] = size

    asked = ("attributes", "max_threads_per_block", "num_regs", "shared_size_bytes", "local_size_bytes")
    yield swap_in_extension(
        cupy.RawKernel,
        kernel=property(lambda raw: partial(_launch, raw)),
        compile=lambda *_, **__: None,
        max_dynamic_shared_size_bytes=unknowable("max_dynamic_shared_size_bytes", ask),
        preferred_shared_memory_carveout=unknowable("preferred_shared_memory_carveout", lambda *_: None),
        **{name: unknowable(name) for name in asked},
    )
    yield swap_in_extension(
        cupy.RawModule,
        get_function=lambda module, name: gpu.function_of(module, name),
        compile=lambda *_, **__: None,
        get_global=lambda _, name: give_up(f"asks for the module's variable `{name}`, which needs a GPU."),
    )


@launching()
def _launch(raw: Any, grid: Any, block: Any, args: Any, shared_mem: int = 0, **_: Any) -> None:
    now, place = recorder(), Place.here()
    if not (isinstance(grid, tuple) and isinstance(block, tuple)):
        raise TypeError("CuPy takes the grid and the block as tuples")
    if now.dry_launches is not None:
        now.count_launch()
        elements = tuple(view.storage.tensor.size for view in map(_view, args) if view)
        now.dry_launches.append(
            DryLaunch(tuple(map(int, grid)), elements, block=(*map(int, block), shared_mem))
        )
        return
    kernel = strings.placed(gpu.from_raw_kernel(raw), raw)
    parameters, args = compile_kernel(kernel, now.arch).parameters, tuple(args)
    if len(args) != len(parameters):
        takes = ", ".join(f"{p.type} {p.name}".strip() for p in parameters)
        raise LabkitError(
            f"{_name(kernel)} takes {len(parameters)} arguments ({takes}), but {place} gives {len(args)}"
        )
    passed = [_argument(parameter, value, place) for parameter, value in zip(parameters, args, strict=True)]
    _doubt_narrowed(parameters, args, place)
    grid, block = ([max(1, operator.index(size)) for size in sizes[:3]] for sizes in (grid, block))  # as CuPy
    caught = Caught(kernel, Launch(grid, block, {}, shared_mem), tuple(a for a, _ in passed), place)
    # With a GPU, the memory may have been asked for before the check began.
    opted_in = _shared.get((raw.code, raw.name), -1) >= shared_mem or (
        shared_mem > 2**15 and bool(gpu.device())
    )
    mistakes = [mistake for _, mistake in passed if mistake]
    mistakes += [f"On {place}, CuPy cuts a grid of {n:,} down to 32 bits." for n in grid if n >= 2**32]
    now.add(replace(caught, opted_in=opted_in, mistake=next(iter(mistakes), "")))


def _doubt_narrowed(parameters: Sequence[Parameter], args: tuple[Any, ...], place: Place) -> None:
    """NumPy cuts its own 64-bit integers down in silence, as in `np.int32(np.prod(x.shape))`."""
    views = [view for view in map(_view, args) if view]
    sizes = {n for view in views for n in (view.size, *view.shape)}
    sizes |= {
        abs(stride) // dtype_of(v.dtype).itemsize for v in views if v.dtype in DTYPES for stride in v.strides
    }
    given = {int(value) for value in args if isinstance(value, int | np.integer)}
    for parameter, value in zip(parameters, args, strict=True):
        if not isinstance(value, np.int32 | np.uint32):
            continue
        for size in (size for size in sizes - given if (size - int(value)) % 2**32 == 0):
            said = (
                f"On {place}, `{parameter.name}` is {value:,}, which is what 32 bits leave of an array's "
                f"size, {size:,}. If NumPy has narrowed that, pass Python's own integer to see the harm."
            )
            if value and int(value) not in sizes:
                recorder().doubts.append(said)
            else:  # it may as well be a side, or a plain 0
                names = (recorder().name(view.storage, "") for view in views if view.size >= size)
                recorder().if_cut_short += [(name, said) for name in names]


def _name(kernel: Kernel) -> str:
    return kernel.name or kernel.file


def _argument(parameter: Parameter, value: Any, place: Place) -> tuple[Argument, str]:
    """And what is wrong with it, if the kernel would read something else than was meant."""
    declared = (
        f"`{parameter.type} {parameter.name}`"
        if parameter.type
        else f"{parameter.name}, of {parameter.size} bytes"
    )
    wanted, view = parameter.dtype, _view(value)
    if view:
        if parameter.size != 8 or (parameter.pointer is False and wanted is not None and is_float(wanted)):
            return Argument(parameter, ()), f"On {place}, an array is passed as {declared}."
        if parameter.pointer and wanted is not None and wanted.name != view.dtype and wanted.itemsize > 1:
            given = f"On {place}, an array of {view.dtype} is passed as {declared}."
            if view.dtype in DTYPES and dtype_of(view.dtype).itemsize not in (1, wanted.itemsize):
                return Argument(
                    parameter, ()
                ), f"{given} CuPy does not convert it, so the kernel reads other values."
            recorder().caution(given)
        return Argument(parameter, (recorder().pointer(view, parameter.name),)), ""
    data = _scalar(value)
    kind = (
        f"a Python {type(value).__name__}, which CuPy passes as {data.dtype},"
        if type(value) in _PYTHON
        else f"a {data.dtype}"
    )
    given = f"On {place}, {'None' if value is None else kind} is given for {declared}"
    whole = data.dtype.kind in "iub"
    if parameter.pointer:
        fits = whole and data.itemsize == 8 and not data
    elif wanted is None or data.dtype.names:
        fits = data.itemsize == parameter.size or (
            whole and not parameter.type and data.itemsize > parameter.size
        )
    else:
        fits = data.dtype == wanted or (whole and wanted.kind in "iub" and data.itemsize >= parameter.size)
    if not fits:
        return Argument(
            parameter, ()
        ), f"{given}. CuPy does not convert it, so the kernel reads another value."
    if not whole:
        return Argument(parameter, tuple(_cells(data.tobytes(), parameter.name))), ""
    if not parameter.pointer and (data.itemsize != parameter.size or wanted not in (None, data.dtype)):
        recorder().caution(f"{given}. That works only while the value fits both types.")
    number = int(data)
    return Argument(parameter, (Cell(0, parameter.size, number % 256**parameter.size, exact=number),)), ""


def _view(value: Any) -> View | None:
    if isinstance(value, StandIn | Pointer):
        return value.view if isinstance(value, Pointer) else value.data.view
    if isinstance(value, Tensor):
        return recorder().view(value)
    if isinstance(value, cupy.ndarray):
        raise LabkitError("a kernel was given a real CuPy array: make it within the check, or use a stand-in")
    return Storage.at(int(value)) if isinstance(value, int | np.integer) else None


def _scalar(value: Any) -> Any:
    if value is None:
        return np.int64(0)
    if isinstance(value, np.ndarray) and value.size == 1:
        return value.reshape(())[()]
    if not isinstance(value, np.generic) and type(value) not in _PYTHON:
        raise TypeError(f"CuPy cannot pass a {type(value).__name__} to a kernel")
    return _PYTHON.get(type(value), lambda same: same)(value)


def _cells(data: bytes, name: str) -> Iterator[Cell]:
    """A struct may hold addresses that the launcher took from its arrays."""
    for start in range(0, len(data), 8):
        word = data[start : start + 8]
        if view := Storage.at(int.from_bytes(word, "little")):
            yield recorder().pointer(view, f"{name}+{start}", start)
        else:
            yield from (Cell(start + k, 1, byte) for k, byte in enumerate(word))
