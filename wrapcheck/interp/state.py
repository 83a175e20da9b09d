"""What a simulation holds: across all its blocks (`Simulation`), and for those now running (`Batch`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from wrapcheck.interp.coverage import Coverage, Gap
from wrapcheck.interp.exact import Rules, roughly, settle
from wrapcheck.interp.memory import Region, Scratch, TensorMemory, window_of
from wrapcheck.interp.overflow import Overflows, Permute
from wrapcheck.interp.questions import Wrap, is_question
from wrapcheck.interp.reading import Marks, Reading
from wrapcheck.interp.runtime import Runtime
from wrapcheck.interp.stale import Stale
from wrapcheck.interp.values import NO_ORIGIN, Flag, Group, Lanes, Shadow, Value, spread
from wrapcheck.ir.layout import lay_out
from wrapcheck.ir.program import WINDOWS, Array, Instruction, Loop, Program
from wrapcheck.model.binding import Argument, Cell
from wrapcheck.model.launch import Dim3, Launch
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Sink, Site

# One step is an add on up to LANES_PER_STEP lanes. The limit is a count, so that every machine
# gives the same verdict; it is some ten seconds of work.
MAX_STEPS = 1_000_000
LANES_PER_STEP = 2048
Fault = Literal["out_of_bounds", "misaligned", "hang", "divide_by_zero", "assert"]
Observer = Callable[[Instruction, Group, list[Value]], None]  # called after an instruction, with its inputs


@dataclass(frozen=True)
class Event:
    """The first time that a wrapped value reached a sink, or that a thread faulted."""

    instruction: Instruction
    block: int
    thread: int
    origin: int = 0  # 0: no wrap is behind it
    sink: Sink | None = None
    fault: Fault | None = None
    exact: int | None = None  # at the sink; elements for an address
    machine: int | None = None
    tensor: str | None = None
    detail: str = ""
    question: bool = False  # the wrap may be intentional
    at_origin: bool = False  # the two values are those at the origin, and the sink's may happen to be right


class Simulation:
    """One build of one launch. Blocks are run in batches, and what they did adds up here.

    `host`: the code stands for host code, so a division by zero kills it. `in_place`: every trip runs, with
    no limit, on the caller's own arrays. `exact_path`: branches go as they would if nothing wrapped.
    `probes`: elements whose trip is never skipped. `on_device`: the tensors that host code may only point to.
    `uncertain`: those that an earlier launch has changed. `policy` has its lines as the program names them.
    `proved`: the launch is known to be safe, so nothing that skipping or an unknown value hides can matter.
    """

    def __init__(
        self,
        program: Program,
        launch: Launch,
        arguments: Sequence[Argument],
        *,
        host: bool = False,
        in_place: bool = False,
        exact_path: bool = False,
        probes: Mapping[str, Sequence[int]] | None = None,
        on_device: frozenset[str] = frozenset(),
        uncertain: frozenset[str] = frozenset(),
        policy: Policy | None = None,
        proved: bool = False,
    ) -> None:
        self.program, self.launch, self.arguments = program, launch, arguments
        self.host, self.in_place, self.exact_path = host, in_place, exact_path
        self.uncertain, self.policy = uncertain, policy or Policy()
        self.marks = Marks(program.on_lines(self.policy.lines), self.policy.rounds)
        self.outputs, self.on_device, self.runtime = probes or {}, on_device, Runtime() if host else None
        self.regions = {a.window: TensorMemory(a, in_place) for a in lay_out(program, launch, arguments)}
        self.tensors = {m.name: m for m in self.regions.values() if m.allocation.symbol is None}
        self.unfilled: dict[Region, str] = {}  # the variables that the launch had to give, in words
        for memory in self.regions.values():
            if (symbol := memory.allocation.symbol) and symbol.from_host:
                what = f"{'__constant__' if symbol.space == 'const' else 'extern'} variable {memory.name}"
                self.unfilled[memory] = f'the {what}, which the host fills in: give it in "constants"'
        self.lacks_data = bool(self.unfilled)  # it stops at a value that nobody has described
        self.probes = {name: [*m.unread, *self.outputs.get(name, ())] for name, m in self.tensors.items()}
        largest = max((tensor.nbytes for tensor in launch.tensors.values()), default=0)
        self.largest_index = (
            2**63 - 1 if host else min(max(2 * largest, launch.blocks * launch.threads), 2**62)
        )
        self.argument_sites: dict[int, Site] = {}  # origins before the first instruction
        self.mixed_sites = {cell.origin for one in arguments for cell in one.cells if cell.mixed}
        self.argument_values: dict[int, tuple[int, int]] = {}  # exact and machine
        self.parameters = Scratch("the parameters", 1, program.sizes["param"])
        for argument, start in zip(arguments, program.parameter_offsets, strict=True):
            for cell in argument.cells:
                self.parameters.store(NO_ORIGIN, np.array([start + cell.offset]), self._value(argument, cell))
        self.stops: dict[Loop, set[int]] = {}  # trips that must run, counted from 0 at each entry to the loop
        self.fragile: dict[Loop, bool] = {}  # whether skipping its trips leaves a doubt, once that is known
        self.trial = False  # it skips first, and so finds that out
        self.proved = proved
        self.stale: dict[Gap, dict[Instruction, Loop]] = {}  # what is behind TOTALS, CARRIED and STORES
        self.signs: dict[int, bool] = {}
        self.events: dict[tuple[int, int, str | None], Event] = {}  # in the order they happened
        self.may_be_signed = False  # a result left the range of `int`, and the program has no types
        self.tracked = True  # no unmarked value has wrapped, and none may have done so unseen
        self.places: dict[Instruction, set[tuple[str, int | None]]] = {}  # of each access, as in a Batch
        self.soiled: dict[str, str] = {}  # the tensors that were given unknown values, and their source
        self.crooked: set[Instruction] = set()  # misaligned accesses to local memory, in a debug build
        self.ran: set[int] = set()  # the blocks
        self.steps = 0
        self.printed: list[str] = []
        self._gaps = Gap.NONE
        self._gave_up: str | None = None

    def _value(self, argument: Argument, cell: Cell) -> Value:
        start = 0 if cell.tensor is None else self.tensors[cell.tensor].start
        value, parameter = Value.of(start + cell.bits, cell.size), cell.member or argument.parameter
        if cell.exact is None:
            return value
        origin = len(self.program.instructions) + len(self.argument_sites) + 1
        first = self.program.instructions[0]
        declared = parameter.site or Site(first.file, first.line, "narrowing", 8 * cell.size, parameter.name)
        self.argument_sites[origin] = cell.origin or declared
        unsigned = parameter.dtype is not None and parameter.dtype.kind == "u" and not parameter.pointer
        self.argument_values[origin] = cell.exact, cell.bits if unsigned else int(value.exact[0])
        exact = Value.of(start + cell.exact, 8).exact
        value = settle(value.bits, exact, origin, [], Flag.MIXED if cell.mixed else 0)
        if cell.exact >= 0:
            value.flags &= ~Flag.NEGATIVE
        if unsigned and value.shadow:
            value.shadow = Shadow(value.shadow.exact, value.shadow.left_both, value.shadow.left_both)
        return value

    def again(self, *, launch: Launch | None = None, exact_path: bool = False) -> "Simulation":
        """The same launch, with nothing run yet."""
        fresh = Simulation(
            self.program,
            launch or self.launch,
            self.arguments,
            host=self.host,
            exact_path=exact_path,
            probes=self.outputs,
            on_device=self.on_device,
            uncertain=self.uncertain,
            policy=self.policy,
            proved=self.proved,
        )
        fresh.stops = {loop: set(trips) for loop, trips in self.stops.items()}
        fresh.fragile = dict(self.fragile)
        return fresh

    def site(self, origin: int) -> Site:
        if origin in self.argument_sites:
            return self.argument_sites[origin]
        instruction = self.program.instructions[origin - 1]
        if folded := instruction.folded:
            return Site(folded.file, folded.line, folded.kind, folded.bits)
        computes = instruction.counts or (instruction.operator and instruction.operator.overflows)
        if not computes:
            return Site(instruction.file, instruction.line, "narrowing")
        return Site(
            instruction.file,
            instruction.line,
            bits=8
            * self.program.size_of(instruction.sources[-1] if instruction.counts else instruction.targets[0]),
        )

    @property
    def fault(self) -> Event | None:
        return next((event for event in self.events.values() if event.fault), None)

    @property
    def coverage(self) -> Coverage:
        """Of the batches that have run so far."""
        faulted = self.fault is not None
        unsupported = self.program.unsupported or next(iter(self.unfilled.values()), None)
        stale = tuple((gap, min(causes, key=lambda i: i.id).place) for gap, causes in self.stale.items())
        blocks = len(self.ran), self.launch.blocks
        return Coverage(*blocks, self._gaps, faulted, self._gave_up, unsupported, stale)

    def finish(self, batch: "Batch", gave_up: str | None) -> None:
        """Takes in what a batch did. `gave_up` says why it ended early."""
        self._gaps, self._gave_up = self._gaps | batch.gaps, gave_up or self._gave_up
        for access, (place, offset) in batch.places.items():
            self.places.setdefault(access, set()).add((place.name, offset))
        self.ran.update(batch.blocks)
        for region, highest in batch.highest.items():
            pairs = zip(batch.blocks, highest.tolist(), strict=True)
            region.footprint.highest |= {block: index for block, index in pairs if index >= 0}

    def bugs(self) -> list[Event]:
        return [event for event in self.found() if not event.question]

    def found(self) -> list[Event]:
        """Bugs and questions, in order. Those that no wrong value was seen for come last."""
        return sorted(
            self.events.values(), key=lambda event: event.at_origin and not event.instruction.folded
        )


@lru_cache(maxsize=32)
def _initial(program: Program) -> dict[str, Value]:
    """The literals, and what a register holds until it is set."""
    zeros = {dtype: Value(np.zeros(1, dtype)) for dtype in set(program.registers.values())}
    unset = {name: zeros[dtype] for name, dtype in program.registers.items()}
    return unset | {name: Value(bits) for name, bits in program.constants.items()}


def unravel(index: Any, sizes: Dim3) -> tuple[Any, Any, Any]:
    """The x, y and z of a flat index, or of an array of them."""
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])


class Batch:
    """Whole blocks running side by side. Lane k is thread `k % threads` of `blocks[k // threads]`."""

    def __init__(
        self,
        simulation: Simulation,
        blocks: Sequence[int],
        execute: Callable[["Batch", Instruction], None],
        permute: Permute,
    ) -> None:
        self.execute = execute  # an access whose lanes must part runs itself again
        self.simulation, self.blocks = simulation, blocks
        self.threads = simulation.launch.threads
        program, count = simulation.program, len(blocks) * self.threads
        self.count, self.initial = count, _initial(program)
        self.rules = Rules(program, simulation.marks, self)
        self.rules.signs, self.rules.exact_path = simulation.signs, simulation.exact_path
        self.misled: dict[
            Event, tuple[Lanes, list[Lanes]]
        ] = {}  # by question: the lanes, and their two values
        self.followed = Overflows(self, permute)
        self.local = Scratch("local memory", count, program.sizes["local"])
        self.shared = Scratch(
            "shared memory", len(blocks), program.sizes["shared"] + simulation.launch.shared
        )
        spaces = {"param": simulation.parameters, "local": self.local, "shared": self.shared}
        self.regions: dict[int, Region] = {WINDOWS[name]: space for name, space in spaces.items()}
        self.regions |= simulation.regions
        self.group = Group(np.arange(count), {})  # the one that is running
        self.alive = np.full(len(blocks), self.threads)  # 0 for a block that faulted
        self.gaps = Gap.NONE
        self.observers: list[Observer] = []
        self.on_skip: Callable[[Group, Lanes], None] | None = None
        # For each access: its region, and its offset if that has always been the same.
        self.places: dict[Instruction, tuple[Region, int | None]] = {}
        self.visits: dict[Instruction, int] = {}
        self.highest: dict[TensorMemory, Lanes] = {}
        self.holed: set[Region] = set()  # a skipped trip would have stored here
        self.stale = Stale(self)
        self.instructions_run = 0
        self.rewrites = 0  # stores to memory that a thread may read again
        self._segments: tuple[Lanes, tuple[Lanes, Lanes, Lanes]] = (
            NO_ORIGIN,
            (NO_ORIGIN, NO_ORIGIN, NO_ORIGIN),
        )

    def segments(self, lanes: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        """For each block among these lanes: where they start, its place in `blocks`, and their number."""
        if self._segments[0] is not lanes:
            edges = np.searchsorted(lanes, np.arange(len(self.blocks) + 1) * self.threads)
            counts = np.diff(edges)
            present = np.flatnonzero(counts)
            self._segments = lanes, (edges[present], present, counts[present])
        return self._segments[1]

    def extents(self, access: Instruction, region: Region | None) -> list[tuple[int, int]]:
        """The stretches of a region within one of which an access must stay."""
        if region is None:
            return []
        return [array.extent(region.nbytes) for array in self.arrays(access, region)] or [(0, region.nbytes)]

    def arrays(self, access: Instruction, region: Region) -> list[Array]:
        return [array for array in access.arrays if region is self.regions[WINDOWS[array.space]]]

    def difference(self, instruction: Instruction, sink: Sink, seen: Reading) -> None:
        assert seen.blame is not None
        blame = spread(seen.blame, len(self.group.lanes))
        mask = blame != 0
        while mask.any():
            at = int(mask.argmax())
            event, own = self.record(instruction, at, sink, None, seen), blame == blame[at]
            if event.question and sink == "comparison":
                self.misled[event] = self.group.lanes[own], [spread(part, len(own))[own] for part in seen[:2]]
            mask = mask & ~own

    def blame_comparisons(self, lane: int) -> None:
        """A wrap that sent a thread down the wrong branch, and so to a fault, is no question."""
        block, thread = divmod(lane, self.threads)
        for event, (lanes, values) in self.misled.items():
            if lane in lanes:
                machine, exact = (int(part[lanes.searchsorted(lane)]) for part in values)
                own = replace(event, block=self.blocks[block], thread=thread, machine=machine, exact=exact)
                self.simulation.events[event.origin, event.instruction.id, None] = replace(
                    own, question=False
                )

    def overflows(self, instruction: Instruction, inputs: list[Value], mask: Lanes) -> None:
        simulation, program = self.simulation, self.simulation.program
        if instruction.must_not_wrap:
            self.followed.begin(instruction, inputs, mask)
        elif inputs[0].bits.itemsize < 8:
            if not (program.has_signs or program.triton):
                simulation.may_be_signed = True
                self.loses_track()
        elif not simulation.marks.accept(np.array([instruction.id]))[0]:
            self.loses_track()
            if program.debug:
                fits_unsigned = ((result := roughly(instruction, inputs)) >= 0) & (result < 2.0**64)
                self.followed.begin(instruction, inputs, mask if program.triton else mask & ~fits_unsigned)

    def loses_track(self) -> None:
        self.simulation.tracked = False

    def record(
        self,
        instruction: Instruction,
        at: int,
        sink: Sink | None,
        fault: Fault | None,
        seen: Reading | None = None,
        detail: str = "",
        tensor: str | None = None,
    ) -> Event:
        """Notes what happened to the running group's lane number `at`."""
        machine, exact, origin = (
            None if part is None else int(part[at % len(part)])
            for part in (seen[:3] if seen else (None,) * 3)
        )
        if sink == "address" and not origin:
            origin = self.followed.origin_at(instruction.sources[0], at)
            if origin:
                self.record_overflow(
                    instruction, sink, origin, self.followed.lane_of(origin, int(self.group.lanes[at]))
                )
                origin = 0
        if fault and not origin:
            self.blame_comparisons(int(self.group.lanes[at]))
        key = origin or 0, instruction.id, fault
        if key in self.simulation.events:
            return self.simulation.events[key]
        if seen and machine and not seen.signed and sink != "address":
            machine %= 2**64
        if sink in ("address", "store") and instruction in self.places:
            region = self.places[instruction][0]
            tensor, first, unit = (
                self.counted(instruction, region) if sink == "address" else (region.name, 0, 1)
            )
            machine, exact = ((machine or 0) - first) // unit, ((exact or 0) - first) // unit
        block, thread = divmod(int(self.group.lanes[at]), self.threads)
        event = Event(
            instruction, self.blocks[block], thread, origin or 0, sink, fault, exact, machine, tensor, detail
        )
        if seen and not fault:
            event = replace(event, question=self.is_question(event, seen.mixed))
        return self.keep(event)

    def counted(self, access: Instruction, region: Region) -> tuple[str, int, int]:
        """What to call the memory that an access goes to, where that starts, and the bytes of an element."""
        if isinstance(region, TensorMemory):
            return region.name, 0, region.itemsize
        arrays = self.arrays(access, region)
        if len(arrays) == 1 and arrays[0].stop is not None:
            return arrays[0].name, arrays[0].start, access.span
        return region.name, 0, 1

    def record_overflow(self, instruction: Instruction, sink: Sink, origin: int, lane: int) -> None:
        """Notes that the result of an overflow in this lane of the batch has reached a sink."""
        made, region = (
            self.simulation.program.instructions[origin - 1],
            self.places.get(instruction, (None,))[0],
        )
        exact, size = self.followed.exact(made, lane), self.simulation.program.size_of(made.targets[0])
        unsigned = self.simulation.program.is_unsigned(made)
        machine = exact % 256**size if unsigned else int(Value.of(exact, size).exact[0])
        tensor = region.name if isinstance(region, TensorMemory) else None
        block, thread = divmod(lane, self.threads)
        event = Event(instruction, self.blocks[block], thread, origin, sink, None, exact, machine, tensor)
        question = not made.must_not_wrap and self.is_question(event, origin in self.followed.mixed)
        self.keep(replace(event, question=question, at_origin=True))

    def record_folded(self, instruction: Instruction) -> None:
        folded, simulation = instruction.folded, self.simulation
        assert folded
        if folded.signed or not simulation.marks.accept(np.array([instruction.id]))[0]:
            block, thread = divmod(int(self.group.lanes[0]), self.threads)
            event = Event(
                instruction,
                self.blocks[block],
                thread,
                instruction.id,
                None,
                None,
                folded.exact,
                folded.machine,
            )
            self.keep(
                replace(event, question=folded.question and not simulation.policy.strict, at_origin=True)
            )

    def is_question(self, event: Event, mixed: bool) -> bool:
        """An argument that does not fit its parameter is a bug, unless host code made it as a hash."""
        simulation = self.simulation
        if simulation.policy.strict or event.sink is None:
            return False
        if event.origin in simulation.argument_sites:
            return event.sink == "bits" or simulation.argument_sites[event.origin] in simulation.mixed_sites
        origin = simulation.program.instructions[event.origin - 1]
        sink: Sink = "handed_on" if event.sink == "store" and simulation.on_device else event.sink
        signed, negative = simulation.signs.get(event.origin, False), (event.exact or 0) < 0
        wrap = Wrap(origin, event.instruction, sink, mixed, signed, negative)
        return is_question(simulation.program, wrap)

    def keep(self, event: Event) -> Event:
        """A finding that may come of a value which skipping left out of date is not kept."""
        key = event.origin, event.instruction.id, event.fault
        if key not in self.simulation.events and not self.stale.explains(
            event.instruction, event.origin, event.sink
        ):
            self.simulation.events[key] = event
        return event

    def region_at(self, address: int) -> Region | None:
        return self.regions.get(int(window_of(np.array([address % 2**63]))[0]))

    def string_at(self, address: int) -> str:
        region = self.region_at(address)
        if not isinstance(region, TensorMemory) or region.dense is None:
            return "?"
        return region.dense.tobytes()[address - region.start :].partition(b"\0")[0].decode(errors="replace")

    def kill(self, mask: Lanes) -> None:
        """Ends the blocks of these lanes. The others run on, so that a report can show what they did."""
        group = self.group
        self.alive[group.lanes[spread(mask, len(group.lanes))] // self.threads] = 0
        if not (living := self.alive[group.lanes // self.threads] > 0).all():
            rest = group.part(living)
            group.lanes, group.registers = rest.lanes, rest.registers
