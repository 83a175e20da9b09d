"""What a simulation holds: across all its blocks (`Simulation`), and for those now running (`Batch`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from wrapcheck.interp.coverage import Coverage, Gap
from wrapcheck.interp.exact import Rules, settle
from wrapcheck.interp.intent import Excuses
from wrapcheck.interp.memory import Region, Scratch, TensorMemory, window_of
from wrapcheck.interp.reading import Reading
from wrapcheck.interp.runtime import Runtime
from wrapcheck.interp.stale import Stale
from wrapcheck.interp.values import NO_ORIGIN, Group, Lanes, Shadow, Value, spread
from wrapcheck.ir.program import FIRST_TENSOR_WINDOW, WINDOW_BITS, WINDOWS, Instruction, Loop, Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Argument, Cell
from wrapcheck.model.launch import Dim3, Launch
from wrapcheck.model.policy import Intent, Rule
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


class Simulation:
    """One build of one launch. Blocks are run in batches, and what they did adds up here.

    `host`: the code stands for host code, so a division by zero kills it. `in_place`: every trip runs, with
    no limit, on the caller's own arrays. `exact_path`: branches go as they would if nothing wrapped.
    `probes`: elements whose trip is never skipped. `on_device`: the tensors that host code may only point to.
    `uncertain`: those that an earlier launch has changed. `intent` has its lines as the program names them.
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
        intent: Intent | None = None,
    ) -> None:
        self.program, self.launch, self.arguments = program, launch, arguments
        self.host, self.in_place, self.exact_path = host, in_place, exact_path
        self.uncertain, self.intent = uncertain, intent or Intent()
        lines = self.intent.lines
        self.marked = (
            frozenset(i for i in program.instructions if (i.file, i.line) in lines) if lines else frozenset()
        )
        self.outputs, self.on_device, self.runtime = probes or {}, on_device, Runtime() if host else None
        self.regions: dict[int, TensorMemory] = {}
        self.unfilled: dict[Region, str] = {}  # the variables that the launch had to give, in words
        given = {}
        for window, symbol in enumerate(program.symbols, FIRST_TENSOR_WINDOW):
            if (name := cpp_name(symbol.name)) in launch.constants:
                given[name] = window
                continue
            self.regions[window] = TensorMemory.of_symbol(symbol, window << WINDOW_BITS)
            if symbol.from_host:
                what = "__constant__" if symbol.space == "const" else "extern"
                unfilled = f'the {what} variable {name}, which the host fills in: give it in "constants"'
                self.unfilled[self.regions[window]] = unfilled
        self.tensors: dict[str, TensorMemory] = {}
        first = FIRST_TENSOR_WINDOW + len(program.symbols)
        for window, (name, tensor) in enumerate(launch.tensors.items(), first):
            window = given.get(name, window)
            self.regions[window] = self.tensors[name] = TensorMemory(
                name, tensor, window << WINDOW_BITS, in_place
            )
        self.probes = {name: [*m.unread, *self.outputs.get(name, ())] for name, m in self.tensors.items()}
        largest = max((tensor.nbytes for tensor in launch.tensors.values()), default=0)
        self.largest_index = (
            2**63 - 1 if host else min(max(2 * largest, launch.blocks * launch.threads), 2**62)
        )
        self.argument_sites: dict[int, Site] = {}  # origins before the first instruction
        self.argument_values: dict[int, tuple[int, int]] = {}  # exact and machine
        self.parameters = Scratch("the parameters", 1, program.sizes["param"])
        for argument, start in zip(arguments, program.parameter_offsets, strict=True):
            for cell in argument.cells:
                self.parameters.store(NO_ORIGIN, np.array([start + cell.offset]), self._value(argument, cell))
        self.stops: dict[Loop, set[int]] = {}  # trips that must run, counted from 0 at each entry to the loop
        self.fragile: dict[Loop, bool] = {}  # whether skipping its trips leaves a doubt, once that is known
        self.trial = False  # it skips first, and so finds that out
        self.is_proved: Callable[[], bool] = lambda: False  # if so, no such doubt matters
        self.stale: dict[Gap, dict[Instruction, Loop]] = {}  # what is behind TOTALS, CARRIED and STORES
        self.excuses = Excuses(program, launch, self.intent, frozenset(i.id for i in self.marked))
        self.signs: dict[int, bool] = {}
        self.events: dict[tuple[int, int, str | None], Event] = {}  # in the order they happened
        self.past_int: dict[Instruction, set[int]] = {}  # the blocks where each overflows, if it is signed
        self.places: dict[Instruction, set[tuple[str, int | None]]] = {}  # of each access, as in a Batch
        self.soiled: dict[str, str] = {}  # the tensors that were given unknown values, and their source
        self.steered: dict[Instruction, str] = {}  # accesses that an unknown float may let happen, and why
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
        value = settle(value.bits, Value.of(start + cell.exact, 8).exact, origin, [], cell.noise)
        if unsigned and value.shadow:
            value.shadow = Shadow(value.shadow.exact, value.shadow.left_both, value.shadow.left_both)
        return value

    def again(
        self, *, program: Program | None = None, launch: Launch | None = None, exact_path: bool = False
    ) -> "Simulation":
        """The same launch, with nothing run yet; or with `program`, another build of it."""
        fresh = Simulation(
            program or self.program,
            launch or self.launch,
            self.arguments,
            host=self.host,
            exact_path=exact_path,
            probes=self.outputs,
            on_device=self.on_device,
            uncertain=self.uncertain,
            intent=self.intent,
        )
        if fresh.program is self.program:
            fresh.stops = {loop: set(trips) for loop, trips in self.stops.items()}
            fresh.fragile, fresh.is_proved = dict(self.fragile), self.is_proved
        return fresh

    def site(self, origin: int) -> Site:
        if origin in self.argument_sites:
            return self.argument_sites[origin]
        instruction = self.program.instructions[origin - 1]
        return Site(
            instruction.file, instruction.line, "overflow" if self.excuses.computes(origin) else "narrowing"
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
        """The events that count, in order. A value that was passed in too large is never excused."""
        return [event for event in self.events.values() if not self._is_ring(event)]

    def _is_ring(self, event: Event) -> bool:
        if event.fault or event.sink is None or event.origin in self.argument_sites:
            return False
        return self.excuses.covers(event.origin, event.sink)

    def excused(self) -> list[tuple[Site, Rule]]:
        """Each wrap that was seen and taken to be meant."""
        rings: dict[int, Rule] = {
            event.origin: "ring" for event in self.events.values() if self._is_ring(event)
        }
        return [(self.site(origin), rule) for origin, rule in (rings | self.excuses.granted).items()]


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
        self, simulation: Simulation, blocks: Sequence[int], execute: Callable[["Batch", Instruction], None]
    ) -> None:
        self.execute = execute  # an access whose lanes must part runs itself again
        self.simulation, self.blocks = simulation, blocks
        self.threads = simulation.launch.threads
        program, count = simulation.program, len(blocks) * self.threads
        self.count, self.initial = count, _initial(program)
        self.rules = Rules(program, simulation.excuses, self)
        self.rules.signs, self.rules.exact_path = simulation.signs, simulation.exact_path
        self.rules.host = simulation.host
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
        self.on_stray: Callable[[Instruction, Lanes], None] | None = None  # before those lanes are ended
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

    def difference(self, instruction: Instruction, sink: Sink, mask: Lanes, seen: Reading) -> None:
        if not mask.any():
            return
        assert seen.blame is not None
        lanes = self.group.lanes
        mask, blame = spread(mask, len(lanes)), spread(seen.blame, len(lanes))
        while mask.any():
            at = int(mask.argmax())
            self.record(instruction, at, sink, None, seen)
            mask = mask & (blame != blame[at])

    def leaves_int(self, instruction: Instruction, mask: Lanes) -> None:
        if self.simulation.program.triton:
            return
        starts, present, _ = self.segments(self.group.lanes)
        places = present[np.logical_or.reduceat(spread(mask, len(self.group.lanes)), starts)]
        self.simulation.past_int.setdefault(instruction, set()).update(
            self.blocks[k] for k in places.tolist()
        )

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
        key = origin or 0, instruction.id, fault
        if key in self.simulation.events:
            return self.simulation.events[key]
        if sink in ("address", "store") and instruction in self.places:
            region = self.places[instruction][0]
            unit = region.itemsize if isinstance(region, TensorMemory) and sink == "address" else 1
            tensor, machine, exact = region.name, (machine or 0) // unit, (exact or 0) // unit
        block, thread = divmod(int(self.group.lanes[at]), self.threads)
        event = Event(
            instruction, self.blocks[block], thread, origin or 0, sink, fault, exact, machine, tensor, detail
        )
        if not self.stale.explains(instruction, origin or 0, sink):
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
