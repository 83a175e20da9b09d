"""One launch that a launcher made, as a kernel, a grid and arguments that carry their exact values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from wrapcheck import interp
from wrapcheck.check.launcher import Called
from wrapcheck.frontend import Kernel, compile_kernel
from wrapcheck.interp.memory import Scratch, window_of
from wrapcheck.interp.values import NO_ORIGIN, Flag
from wrapcheck.ir.program import Instruction, Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Argument, Cell, Parameter
from wrapcheck.model.errors import CannotSimulate
from wrapcheck.model.launch import Launch, Tensor
from wrapcheck.model.report import Variable


def kernel_of(called: Called, started: interp.Started) -> Kernel:
    return kernel_named(called.compiled.kernel, started.symbol)


def kernel_named(launcher: Kernel, symbol: str) -> Kernel:
    """A symbol tells overloads apart. But a template needs its name, and a private symbol is not stable."""
    name = cpp_name(symbol)
    private = re.search(r"_GLOBAL__N|L\d", symbol)  # in an unnamed namespace, or static
    kernel = launcher.using(name if "<" in name or private else symbol)
    return replace(kernel, launched=(str(launcher.name), symbol))


def launch_of(started: interp.Started, tensors: Mapping[str, Tensor]) -> Launch:
    sizes = [int(value.bits[0]) for value in started.shape.values()]
    return Launch(sizes[:3], sizes[3:6], tensors, sizes[6])


def arguments_of(called: Called, started: interp.Started, arch: str | None = None) -> tuple[Argument, ...]:
    program = compile_kernel(kernel_of(called, started), arch).program()
    buffer = Scratch(
        "", 1, max([program.sizes["param"], *(at + v.bits.nbytes for at, v, _ in started.stores)])
    )
    for at, value, _ in started.stores:
        buffer.store(NO_ORIGIN, np.array([at]), value)
    reader = _Reader(called, started, buffer)
    pairs = zip(program.parameters, program.parameter_offsets, strict=True)
    return tuple(Argument(parameter, tuple(reader.cells(parameter, start))) for parameter, start in pairs)


class _Reader:
    def __init__(self, called: Called, started: interp.Started, buffer: Scratch) -> None:
        self.called, self.started, self.buffer = called, started, buffer
        self.stores = {at: instruction for at, _, instruction in started.stores}

    def load(self, at: int, size: int) -> interp.Value:
        return self.buffer.load(NO_ORIGIN, np.array([at]), size)

    def cells(self, parameter: Parameter, start: int) -> Iterator[Cell]:
        """A struct is cut wherever it holds a pointer or a wrapped number."""
        if parameter.pointer or parameter.dtype is not None:
            yield self.cell(parameter, start, 0, parameter.size)
            return
        offset = 0
        while offset < parameter.size:
            at = start + offset
            sizes = [size for size in (8, 4, 2, 1) if at % size == 0 and offset + size <= parameter.size]
            telling = (size for size in sizes if (value := self.load(at, size)).shadow or self.points(value))
            size = next(telling, min(sizes[0], 4))
            yield self.cell(parameter, start, offset, size)
            offset += size

    def points(self, value: interp.Value) -> bool:
        return (
            value.bits.itemsize == 8
            and int(window_of(value.machine(False))[0]) in self.called.simulation.regions
        )

    def cell(self, parameter: Parameter, start: int, offset: int, size: int) -> Cell:
        host, value = self.called.simulation, self.load(start + offset, size)
        cell, base = Cell(offset, size, int(value.bits[0]), mixed=bool(value.flags & Flag.MIXED)), 0
        if (parameter.pointer and cell.bits) or (
            (parameter.dtype is None or parameter.dtype.kind in "iu") and self.points(value)
        ):
            region = host.regions.get(int(window_of(value.machine(False))[0]))
            if region is None or not host.is_on_device(region):
                place = self.started.instruction.place
                raise CannotSimulate(f"a launch that passes host memory as `{parameter.name}` ({place})")
            if region.name in self.started.released:
                place = self.started.instruction.place
                raise CannotSimulate(f"a launch that passes `{region.name}` after it was freed ({place})")
            base = region.start
            cell = replace(cell, tensor=region.name, bits=(cell.bits - base) % 2**64)
        if value.shadow is None:
            return replace(cell, exact=int(value.exact[0])) if value.flags & Flag.NEGATIVE else cell
        cell = replace(cell, exact=int(value.exact[0]) - base)
        origin = int(value.shadow.left_both[0] or value.shadow.left_signed[0])
        if not origin or (offset == 0 and size == parameter.size and self.at_the_call(origin, start)):
            return cell
        self.called.origins[site := host.site(origin)] = origin
        return replace(cell, origin=site)

    def at_the_call(self, origin: int, at: int) -> bool:
        """Whether it was narrowed only by being passed. Then its parameter is to blame."""
        host, store = self.called.simulation, self.stores.get(at)
        if store is None or origin in host.argument_sites or host.site(origin).kind != "narrowing":
            return False
        made = host.program.instructions[origin - 1]
        sources = [source for one in (store, *_unnamed_moves(host.program, store)) for source in one.sources]
        direct = made is store or not set(made.targets).isdisjoint(sources)
        return direct and made.variable is None and made.scope == store.scope


def _unnamed_moves(program: Program, user: Instruction) -> Iterator[Instruction]:
    """The moves that lead to an instruction's last operand, as far back as they pass through no variable."""
    made = program.producers.get(user.sources[-1], [])
    if len(made) == 1 and made[0].kind == "move" and made[0].variable is None:
        yield made[0]
        yield from _unnamed_moves(program, made[0])


def handed_on(
    called: Called, given: Mapping[str, object], started: interp.Started | None, arch: str | None
) -> tuple[Variable, ...]:
    """The numbers that the launcher worked out, against what they would be had nothing wrapped.

    Those are its Results, and for the launch `started` the grid and the integer arguments not in `given`.
    """
    right, number = called.exactly(), called.launches.index(started) if started else 0
    held = _numbers(called, given, started, arch)
    exact = _numbers(right, given, right.launches[number] if right.launches[number:] else None, arch)
    shown = []
    for name in dict.fromkeys([*called.result_names, *held, *exact]):
        if name in held or name in exact:
            value, true = (
                held[name][0] if name in held else "not set",
                exact[name][1] if name in exact else "not set",
            )
            shown.append(Variable(name, value, true if true != value else None, 64, "long long"))
    return tuple(shown)


def _numbers(
    called: Called, given: Mapping[str, object], started: interp.Started | None, arch: str | None
) -> dict[str, tuple[int, int]]:
    """By name, the machine's value and the exact one."""
    found = {
        name: (int(value.machine(True)[0]), int(value.exact[0])) for name, value in called.results.items()
    }
    for name, value in started.shape.items() if started else ():
        held = int(value.bits[0])
        if name in ("blocks", "threads") or held != (name != "shared_bytes") or value.shadow:
            found[name] = held, int(value.exact[0]) if value.shadow else held
    for argument in arguments_of(called, started, arch) if started else ():
        parameter, cell = argument.parameter, argument.cells[0]
        dtype = parameter.dtype
        if (
            dtype is not None
            and dtype.kind in "iub"
            and not parameter.pointer
            and parameter.name not in given
        ):
            held = int(
                np.array(cell.bits, f"u{cell.size}").view(f"i{cell.size}" if cell.size == 8 else dtype)
            )
            exact = held if cell.exact is None else cell.exact
            found[parameter.name] = held if cell.origin else exact, exact
    return found
