"""What a simulation holds: across all its blocks (`Simulation`), and for those now running (`Batch`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from wrapcheck.interp.coverage import Coverage, Gap
from wrapcheck.interp.events import Event, Log, Rounding
from wrapcheck.interp.exact import Rules, settle
from wrapcheck.interp.memory import Region, Scratch, TensorMemory, window_of
from wrapcheck.interp.overflow import Permute
from wrapcheck.interp.races import Race, Races
from wrapcheck.interp.reading import Marks
from wrapcheck.interp.runtime import Runtime
from wrapcheck.interp.stale import Stale
from wrapcheck.interp.values import NO_ORIGIN, Flag, Group, Lanes, Shadow, Value, spread
from wrapcheck.ir.layout import lay_out
from wrapcheck.ir.program import WINDOWS, Array, Instruction, Loop, Program
from wrapcheck.ir.spelling import expression
from wrapcheck.model.binding import Argument, Cell
from wrapcheck.model.host_call import HostCall
from wrapcheck.model.launch import Changed, Dim3, Launch
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Site

# One step is an add on up to LANES_PER_STEP lanes. The limit is a count, so that every machine
# gives the same verdict; it is some ten seconds of work.
MAX_STEPS = 1_000_000
LANES_PER_STEP = 2048
Observer = Callable[[Instruction, Group, list[Value]], None]  # called after an instruction, with its inputs


class Simulation:
    """One build of one launch. Blocks are run in batches, and what they did adds up here.

    `host`: the code stands for host code, so a division by zero kills it.
    `in_place`: every iteration runs, with no limit, on the caller's own arrays.
    `exact_path`: branches go as they would if nothing wrapped.
    `probes`: elements whose iteration is never skipped.
    `on_device`: the tensors that host code is given, and may only point to.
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
        uncertain: Changed | None = None,
        policy: Policy | None = None,
        proved: bool = False,
        call: HostCall | None = None,
    ) -> None:
        self.program, self.launch, self.arguments = program, launch, arguments
        self.host, self.in_place, self.exact_path = host, in_place, exact_path
        self.uncertain, self.policy = uncertain or {}, policy or Policy()
        self.marks = Marks(program.on_lines(self.policy.lines), self.policy.rounds)
        self.outputs, self.on_device, self.call = probes or {}, on_device, call or HostCall()
        self.runtime = Runtime(self.call) if host else None
        self.regions = {a.window: TensorMemory(a, in_place) for a in lay_out(program, launch, arguments)}
        self.tensors = {m.name: m for m in self.regions.values() if m.allocation.symbol is None}
        self.unfilled: dict[Region, str] = {}  # the variables that the launch had to give, in words
        for memory in self.regions.values():
            if (symbol := memory.allocation.symbol) and symbol.from_host:
                what = f"{'__constant__' if symbol.space == 'const' else 'extern'} variable {memory.name}"
                whose = "another file defines" if host else 'the host fills in: give it in "constants"'
                self.unfilled[memory] = f"the {what}, which {whose}"
        self.lacks_data = bool(self.unfilled) and not host  # it stops at a value that nobody has described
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
        self.stops: dict[Loop, set[int]] = {}  # iterations that must run, counted from 0 at each entry
        self.proved = proved
        self.stale: set[Instruction] = set()  # each sets a value that matters, and that skipping left behind
        self.flags: set[Instruction] = set()  # stores of a literal that a skipped iteration may have made
        self.brief = False  # it gets fewer steps, since it can add only an outcome
        self.hurried = False  # no loop is run whole in order to keep such a value
        self.read_signed: dict[int, bool] = {}
        self.rounded: Rounding | None = None  # the largest integer that lost bits on becoming a float
        self.events: dict[tuple[int, int, str | None], Event] = {}  # in the order they happened
        self.may_be_signed = False  # a result left the range of `int`, and the program has no types
        # No unmarked value has wrapped, and none may have done so unseen, as one past 2^63 can.
        self.tracked = all((cell.exact or 0) < 2**63 for one in arguments for cell in one.cells)
        self.places: dict[Instruction, set[tuple[str, int | None]]] = {}  # of each access, as in a Batch
        self.tainted: dict[str, str] = {}  # the tensors that were given unknown values, and their source
        self.crooked: set[Instruction] = set()  # misaligned accesses to local memory, in a debug build
        self.race: Race | None = None  # the first that was seen
        self.uninitialised: set[Instruction] = set()  # reads of shared memory that nothing had written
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

    def is_on_device(self, region: Region | None) -> bool:
        """Whether host code may only point to it."""
        if not (self.runtime and isinstance(region, TensorMemory) and region.allocation.symbol is None):
            return False
        return region.name in self.on_device or region.name in self.runtime.allocated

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
            call=self.call,
        )
        fresh.stops = {loop: set(iterations) for loop, iterations in self.stops.items()}
        fresh.hurried, fresh.brief = self.hurried, self.brief
        return fresh

    def site(self, origin: int) -> Site:
        if origin in self.argument_sites:
            return self.argument_sites[origin]
        instruction = self.program.instructions[origin - 1]
        if folded := instruction.folded:
            return Site(folded.file, folded.line, folded.kind, folded.bits)
        computes = instruction.counts or (instruction.operator and instruction.operator.overflows)
        site = Site(instruction.file, instruction.line, expression=expression(self.program, instruction))
        if not computes:
            return replace(site, kind="narrowing")
        result = instruction.sources[-1] if instruction.counts else instruction.targets[0]
        return replace(site, bits=8 * self.program.size_of(result))

    @property
    def fault(self) -> Event | None:
        return next((event for event in self.events.values() if event.fault), None)

    @property
    def coverage(self) -> Coverage:
        """Of the batches that have run so far."""
        faulted = self.fault is not None
        unsupported = self.program.unsupported or next(iter(self.unfilled.values()), None)
        stale = min(self.stale, key=lambda i: i.id).place if self.stale else None
        blocks = len(self.ran), self.launch.blocks
        gaps = self._gaps if self.flags <= self.places.keys() else self._gaps | Gap.VALUES | Gap.PROBES
        return Coverage(*blocks, gaps, faulted, self._gave_up, unsupported, stale)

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
        """Bugs and questions, with the likely cause first: a wrong value, an overflow, then a bare fault."""

        def rank(event: Event) -> tuple[bool, bool]:
            return not event.origin, event.at_origin and not event.instruction.folded

        return sorted(self.events.values(), key=rank)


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
        self.log = Log(self, permute)
        self.rules = Rules(program, simulation.marks, self.log)
        self.rules.read_signed, self.rules.exact_path = simulation.read_signed, simulation.exact_path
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
        self.holed: set[Region] = set()  # a skipped iteration would have stored here
        self.stale = Stale(self)
        # Triton's compiler places the barriers itself.
        self.races = (
            Races(self) if self.shared.nbytes and not (program.triton or simulation.in_place) else None
        )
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
