"""Catches `kernel[grid](...)` of Triton."""

import contextlib
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import triton.language as tl
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction, driver
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import MockTensor

from wrapcheck.capture.recorder import (
    Caught,
    DryLaunch,
    Place,
    Undecided,
    doubt,
    give_up,
    launching,
    multiprocessors,
    recorder,
)
from wrapcheck.capture.storage import Storage, View
from wrapcheck.capture.swap import Opaque, Patch
from wrapcheck.frontend import compile_kernel, interpreted
from wrapcheck.frontend import triton as compiler
from wrapcheck.frontend.targets import first_that_compiles, needs_target
from wrapcheck.model.binding import Argument, Cell, Parameter, bind
from wrapcheck.model.device import REGISTERS, SHARED_MEMORY
from wrapcheck.model.dtypes import dtype_of
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Tensor
from wrapcheck.model.report import Site

MAX_CONFIGURATIONS = 32  # of one autotuner
# Triton's names for the dtypes, where they differ from ours.
_TYPE_NAMES = {"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}
_tuning: list[str] = []  # the configuration being tried
_tuned: dict[Any, Any] = {}  # each autotuner that ran, and its best_config before


def patches() -> Iterator[Patch]:
    yield patch.object(JITFunction, "run", _launch)
    yield patch.object(InterpretedFunction, "run", _launch)
    yield patch.object(Autotuner, "run", _tune)
    yield patch.object(driver, "_active", _driver())
    yield _best_configs()


def _driver() -> Opaque:
    def properties(_: Any) -> Opaque:
        sizes = {"max_shared_mem": SHARED_MEMORY, "max_num_regs": REGISTERS, "warpSize": 32}
        return Opaque("the GPU", multiprocessor_count=multiprocessors(), **sizes)

    def target() -> Any:
        recorder().asked_target = True
        return compiler.target(recorder().arch)

    return Opaque(
        "Triton's driver",
        get_current_target=target,
        get_current_device=lambda: 0,
        get_current_stream=lambda _=None: 0,
        get_active_torch_device=lambda: sys.modules["torch"].device("cuda", 0),
        utils=Opaque("Triton's driver", get_device_properties=properties),
    )


@dataclass(frozen=True)
class _Pointer:
    """All that Triton asks of a tensor."""

    view: View
    dtype: Any

    def data_ptr(self) -> int:
        return self.view.storage.start + self.view.offset


def _pointed(value: Any) -> Any:
    """With every tensor as a _Pointer."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_pointed, value))
    if isinstance(value, Tensor):
        return _Pointer(
            recorder().view(value), getattr(tl, _TYPE_NAMES.get(value.dtype.name, value.dtype.name))
        )
    if type(value).__name__ == "TensorWrapper":  # triton.reinterpret
        return replace(_pointed(value.base), dtype=value.dtype)
    if type(value).__name__ == "TensorDescriptor":
        give_up("passes a TensorDescriptor, whose copies the simulator cannot run.")
    if sys.modules.get("torch") and isinstance(value, sys.modules["torch"].Tensor):
        from wrapcheck.capture import torch_tensors

        return _Pointer(torch_tensors.view_of(value), value.dtype)
    if hasattr(value, "data_ptr") and not isinstance(value, MockTensor):  # `warmup` makes one of a dtype
        raise LabkitError(f"a Triton kernel was given a {type(value).__name__}, which is no stand-in")
    return value


@launching()
def _launch(function: Any, *args: Any, grid: Any, warmup: bool, **options: Any) -> "_Compiled":
    for hook in function.pre_run_hooks:
        hook(*args, **options)
    compiled = _Compiled(function, args, options)
    if recorder().dry_launches is not None:
        _record_dry(function, args, options, () if warmup else grid)
    elif not warmup:
        given = dict(zip(function.arg_names, args, strict=False)) | options
        named = {name: given.get(name, value) for name, value in compiled.call.named.items()}
        _record(compiled.call, grid(named) if callable(grid) else grid)
    return compiled


def _record_dry(function: Any, args: tuple[Any, ...], options: dict[str, Any], grid: Any) -> None:
    now, parameters = recorder(), inspect.signature(function.fn).parameters
    assert now.dry_launches is not None
    now.count_launch()
    given = {name: parameter.default for name, parameter in parameters.items()}
    given |= dict(zip(parameters, args, strict=False)) | options
    values = {name: getattr(given[name], "value", given[name]) for name in parameters}
    constants = (values[name] for name, one in parameters.items() if "constexpr" in str(one.annotation))
    pointers = (value for value in map(_pointed, values.values()) if isinstance(value, _Pointer))
    launch = DryLaunch(
        tuple(map(operator.index, grid(given) if callable(grid) else grid)),
        tuple(pointer.view.storage.tensor.size for pointer in pointers),
        tuple(value for value in constants if type(value) is int),
    )
    now.dry_launches.append(launch)


class _Compiled(Opaque):
    """Stands for Triton's CompiledKernel, which a launcher may size its grid by, and launch again."""

    def __init__(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        super().__init__("a compiled kernel", _init_handles=lambda: None)
        pointers = {name: _pointed(value) for name, value in options.items()}
        interpreted.register(function)
        self.function = function
        self.options = {name: value for name, value in options.items() if name not in function.arg_names}
        self.specialise = partial(compiler.specialise, function, tuple(map(_pointed, args)), pointers)

    @cached_property
    def call(self) -> compiler.Call:
        now = recorder()
        if now.dry_launches is not None:  # what is known so far must do
            raise Undecided
        try:
            return self.specialise(now.arch, now.jitted)
        except CompilationError as error:
            if now.arch or _tuning:
                raise
            if newer := first_that_compiles(lambda arch: self.specialise(arch, {}), CompilationError):
                raise LabkitError(f"{str(error).strip().splitlines()[-1]}\n{needs_target(newer)}") from None
            raise

    @property
    def n_regs(self) -> int:
        return self._resources().registers

    @property
    def metadata(self) -> Opaque:
        used = self._resources()
        return Opaque("a compiled kernel", shared=used.shared, num_warps=used.num_warps)

    def _resources(self) -> compiler.Resources:
        target = compiler.target(recorder().arch).arch
        recorder().caution(
            f"The launcher asks for a kernel's registers or shared memory, and gets those for sm_{target}."
        )
        return self.call.resources()

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """The kernel keeps the types and the constants that it was compiled for, whatever it is now given."""

        @launching()
        def launch(*args: Any, stream: Any = None) -> None:
            if recorder().dry_launches is not None:
                return _record_dry(self.function, args, {}, grid)
            if len(args) != len(self.call.named):
                raise TypeError(
                    f"the compiled kernel takes {len(self.call.named)} arguments, not {len(args)}"
                )
            if _Compiled(self.function, args, self.options).call.kernel != self.call.kernel:
                doubt("launches a compiled kernel with arguments for which Triton would compile another.")
            _record(
                replace(self.call, named=dict(zip(self.call.named, map(_pointed, args), strict=True))), grid
            )

        return launch


def _record(call: compiler.Call, grid: Any) -> None:
    now, sizes = recorder(), [operator.index(size) for size in grid]
    program = compile_kernel(call.kernel, now.arch).program()
    if all(sizes):  # Triton passes over an empty grid
        first = program.instructions[0]
        own = [_argument(*passed, Site(first.file, first.line, "narrowing")) for passed in call.passed()]
        hidden = [Argument(parameter, (Cell(0, 8),)) for parameter in program.parameters[len(own) :]]
        caught = Caught(call.kernel, Launch(sizes, program.required_block, {}), (*own, *hidden), Place.here())
        now.add(replace(caught, configuration=_tuning[-1], spare=True) if _tuning else caught)


def _argument(name: str, kind: str, value: Any, site: Site) -> Argument:
    view = (
        value.view if isinstance(value, _Pointer) else Storage.at(value) if isinstance(value, int) else None
    )
    if view:
        return Argument(Parameter(name, 8, kind, pointer=True), (recorder().pointer(view, name),))
    if kind[0] == "*":
        return Argument(Parameter(name, 8, kind, pointer=True), (Cell(0, 8, int(value or 0)),))
    dtype = dtype_of({"i1": "bool", "u1": "bool", "i8": "int8", "u8": "uint8"}.get(kind, kind))
    parameter = Parameter(
        name, dtype.itemsize, kind, dtype, False, replace(site, bits=8 * dtype.itemsize, variable=name)
    )
    return bind(name, [parameter], {name: value.item() if isinstance(value, np.generic) else value})[0]


def _tune(tuner: Any, *args: Any, **options: Any) -> Opaque:
    """Which configuration wins depends on the GPU, so each is checked."""
    named = dict(zip(tuner.arg_names, args, strict=False))
    with patch.object(tuner, "nargs", named, create=True):
        every = tuner.prune_configs(options) if len(tuner.configs) > 1 else tuner.configs
    chosen = [
        every[k] for k in np.linspace(0, len(every) - 1, min(len(every), MAX_CONFIGURATIONS)).astype(int)
    ]
    if len(chosen) < len(every) and recorder().budget.every_configuration:
        recorder().doubts.append(
            f"The autotuner on {Place.here()} has {len(every)} configurations, and only {len(chosen)}, "
            "evenly spread over its list, were checked. Check it with a shorter list."
        )
    before, failures = len(recorder().actions), list[Exception]()
    for tried_before, config in enumerate(chosen):
        if tried_before > len(failures) and not recorder().budget.every_configuration:
            recorder().untried = True
            break
        _tuning.append(", ".join(f"{k}={v}" for k, v in config.all_kwargs().items() if k != "num_ctas"))
        try:
            if config.pre_hook:
                config.pre_hook(named | options | config.all_kwargs())
            tuner.fn.run(*args, **options, **config.all_kwargs())
        except CompileTimeAssertionFailure as error:  # an autotuner passes over these
            failures.append(error)
        finally:
            _tuning.pop()
    if len(failures) == len(chosen):
        raise failures[0]
    tried = [action for action in recorder().actions[before:] if isinstance(action, Caught)]
    for caught in tried[-1:]:
        caught.spare = False
    for caught in tried:
        recorder().take_effect(caught)
    _tuned.setdefault(tuner, vars(tuner).get("best_config"))
    tuner.best_config = chosen[0] if len(every) == 1 else Opaque("the autotuner's choice")
    return Opaque("a compiled kernel")


@contextlib.contextmanager
def _best_configs() -> Iterator[None]:
    try:
        yield
    finally:
        while _tuned:
            tuner, before = _tuned.popitem()
            del tuner.best_config
            vars(tuner).update({"best_config": before} if before else {})
