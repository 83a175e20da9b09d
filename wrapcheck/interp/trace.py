"""Runs one block again and follows one of its threads, source line by source line."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wrapcheck.interp.engine import run_blocks
from wrapcheck.interp.events import Event
from wrapcheck.interp.memory import TensorMemory, window_of
from wrapcheck.interp.state import Batch, Simulation
from wrapcheck.interp.values import Group, Lanes, Value
from wrapcheck.ir.dwarf import SourceVariable
from wrapcheck.ir.program import Instruction
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.report import TraceStep, Variable

_KEPT = 150  # steps at the start of a long trace, and again before its end
_AFTER = 25  # steps after the harm was done


@dataclass
class Trace:
    steps: list[TraceStep]
    wrap: Variable | None  # the value at the origin, where an instruction is the origin


@dataclass
class _Line:
    file: str
    line: int
    scope: str
    changed: dict[str, Variable] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    marked: bool = False


class _Enough(Exception):
    pass


def follow(
    first: Simulation,
    block: int,
    thread: int,
    event: Event | None = None,
    variables: Mapping[str, SourceVariable] | None = None,
    ending: str = "the thread ends",
    again: Simulation | None = None,
) -> Trace:
    """The steps of one thread of `first`. Those where `event` began and did its harm are marked.

    `variables` names the tensors to show as variables. `ending` is the note on a last step that returns.
    `again` is the fresh copy of `first` to run, if not the usual one.
    """
    again = again or first.again()
    tracer = _Tracer(again, thread, event, first.read_signed, variables or {})
    try:
        run_blocks(again, [block], tracer.attach)
        if event and event.fault and event.fault != "hang":
            tracer.fault(event)
        elif again.fault and again.fault.fault == "hang":
            tracer.recent[-1].notes.append("and so on, for ever")
        elif not again.coverage.stopped:
            tracer.recent[-1].notes.append(ending)
    except _Enough:
        tracer.recent[-1].notes.append("the rest is not shown")
    return Trace(tracer.steps(), tracer.wrap)


class _Tracer:
    def __init__(
        self,
        simulation: Simulation,
        thread: int,
        event: Event | None,
        read_signed: dict[int, bool],
        variables: Mapping[str, SourceVariable],
    ) -> None:
        self.variables = variables
        self.simulation, self.thread, self.event, self.read_signed = simulation, thread, event, read_signed
        self.early: list[_Line] = []
        self.recent: deque[_Line] = deque(maxlen=_KEPT)
        self.count = 0
        self.harmed_at: int | None = None
        self.wrap: Variable | None = None
        self.known: dict[tuple[str, SourceVariable], Variable] = {}

    def attach(self, batch: Batch) -> None:
        self.batch, batch.on_skip = batch, self.skipped
        batch.observers.append(self.observe)

    def place(self, group: Group) -> Lanes | None:
        at = int(group.lanes.searchsorted(self.thread))
        return np.array([at]) if at < len(group.lanes) and group.lanes[at] == self.thread else None

    def line(self, instruction: Instruction) -> _Line:
        if not self.recent or (self.recent[-1].file, self.recent[-1].line) != (
            instruction.file,
            instruction.line,
        ):
            if (
                self.harmed_at is not None
                and self.count > self.harmed_at + _AFTER
                and not (self.event and self.event.fault)
            ):
                raise _Enough
            self.count += 1
            self.recent.append(_Line(instruction.file, instruction.line, instruction.scope))
            if len(self.early) < _KEPT:
                self.early.append(self.recent[-1])
        return self.recent[-1]

    def observe(self, instruction: Instruction, group: Group, inputs: list[Value]) -> None:
        at = self.place(group)
        if at is None:
            return
        variable = instruction.variable
        if variable and variable.line and instruction.space == "param":  # show a parameter on its own line
            line = self.line(replace(instruction, line=variable.line))
        else:
            line = self.line(instruction)
        value = group.registers[instruction.targets[0]].take(at) if instruction.targets else None
        region, offset = self.batch.places.get(instruction, (None, None))
        if region and region.name in self.variables:
            if instruction.kind == "store":
                variable, value = self.variables[region.name], inputs[1]
        elif isinstance(region, TensorMemory) and region.name in self.simulation.tensors:
            index = (
                int(inputs[0].take(at).machine(False)[0]) + instruction.offset - region.start
            ) // region.itemsize
            line.notes.append(
                f"{'reads' if instruction.kind == 'load' else 'writes'} {region.name}[{index:,}]"
            )
        elif instruction.kind == "store" and region is self.batch.local and offset is not None:
            variable, value = self.simulation.program.frame.get(offset), inputs[1].take(at)
        if self.event and value:
            self.mark(self.event, instruction, line, value, [v.take(at) for v in inputs])
        if self.event and self.event.at_origin and instruction.id == self.event.origin:
            line.marked = True
        if (
            variable
            and value
            and not (variable.pointer and self.simulation.host)
            and (shown := self.show(variable, value))
        ):
            if self.known.get((line.scope, variable)) != shown:
                self.known[line.scope, variable] = line.changed[variable.name] = shown
            if self.wrap and not self.wrap.name and line.marked and shown.exact == self.wrap.exact:
                line.changed[variable.name] = shown
                if shown.bits == self.wrap.bits:  # else the wrap came before the value was widened into it
                    self.wrap = shown
                    line.changed.pop("", None)
        if self.event and instruction is self.event.instruction and self.harmed_at is None:
            carries = (
                any(_has(v.take(at), self.event.origin) for v in inputs)
                or instruction.id == self.event.origin
            )
            if carries and (self.event.origin, instruction.id, None) in self.simulation.events:
                line.marked, self.harmed_at = True, self.count

    def mark(
        self, event: Event, instruction: Instruction, line: _Line, value: Value, inputs: list[Value]
    ) -> None:
        """Marks the step at which the event's origin parts the two values."""
        if instruction.id != event.origin and event.origin not in self.simulation.argument_sites:
            return
        fresh = _has(value, event.origin) and not any(_has(v, event.origin) for v in inputs)
        if fresh and self.harmed_at is None:
            line.marked = True
            if instruction.id == event.origin:
                read = next((v for v in inputs if v.shadow), inputs[0] if inputs else value)
                narrow = min(value, read, key=lambda v: v.bits.itemsize)
                machine = int(narrow.machine(self.read_signed.get(event.origin, True))[0])
                bits = 8 if instruction.opcode.startswith(("cvt.u8", "cvt.s8")) else 8 * narrow.bits.itemsize
                exact = narrow.exact if narrow.shadow else value.exact  # a wide product goes on to an address
                self.wrap = line.changed[""] = Variable("", machine, int(exact[0]), bits)

    def show(self, variable: SourceVariable, value: Value) -> Variable | None:
        dtype = variable.dtype
        if variable.pointer and value.bits.itemsize == 8:
            held, exact = (self.pointer(int(lanes[0])) for lanes in (value.machine(False), value.exact))
            return (
                Variable(variable.name, held, exact if exact != held else None, None, variable.type)
                if held
                else None
            )
        if dtype is None or variable.pointer or value.bits.itemsize < dtype.itemsize:
            return None
        number = value.bits.astype(f"u{dtype.itemsize}").view(dtype)[0]
        if is_float(dtype):
            return Variable(variable.name, float(f"{float(number):.7g}"), type=variable.type)
        if dtype.kind == "b":
            return Variable(variable.name, str(bool(number)).lower(), type=variable.type)
        true = int(value.exact[0])
        differs = value.shadow is not None and true != int(number)
        return Variable(
            variable.name, int(number), true if differs else None, 8 * dtype.itemsize, variable.type
        )

    def pointer(self, address: int) -> str | None:
        region = self.simulation.regions.get(int(window_of(np.array([address]))[0]))
        if region is None:
            return None if address else "null"
        index = (address - region.start) // region.itemsize
        return f"{region.name} {'-' if index < 0 else '+'} {abs(index):,}" if index else region.name

    def skipped(self, group: Group, jump: Lanes) -> None:
        at = self.place(group)
        if at is not None and (iterations := int(jump[at[0] % len(jump)])):
            self.recent[-1].notes.append(f"{iterations:,} iterations skipped")

    def fault(self, event: Event) -> None:
        line = self.line(event.instruction)
        line.marked = True
        if event.sink == "address":
            where = f"{event.tensor}[{event.machine:,}]" if event.tensor else "memory"
            line.notes.append(f"{event.detail} {where}: {str(event.fault).replace('_', ' ')}")
        else:
            line.notes.append("divides by zero" if event.sink else "the assertion fails")

    def steps(self) -> list[TraceStep]:
        hidden = self.count - len(self.early) - len(self.recent)
        lines = self.early + list(self.recent)[max(-hidden, 0) :]
        steps = [
            TraceStep(
                n.file,
                n.line,
                tuple(n.changed.values()),
                "; ".join(n.notes[:8]),
                n.marked,
                self.simulation.host,
                n.scope,
            )
            for n in lines
        ]
        if hidden > 0:
            steps[_KEPT - 1] = replace(steps[_KEPT - 1], note=f"{hidden:,} steps are not shown")
        return steps


def _has(value: Value, origin: int) -> bool:
    return value.shadow is not None and origin in (value.shadow.left_signed[0], value.shadow.left_both[0])
