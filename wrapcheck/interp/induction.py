"""Works out, from a loop's code, which of its values change linearly from iteration to iteration."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from wrapcheck.interp.memory import Region, TensorMemory
from wrapcheck.ir import flow
from wrapcheck.ir.isa import Role
from wrapcheck.ir.program import ACCESSES, BasicBlock, Instruction, Loop
from wrapcheck.model.dtypes import is_float

_NARROW = ("s32", "u32", "b32", "s16", "u16")
_COLLECTIVES = ("wait", "tally", "shuffle", "collective", "exchange")
Name = Hashable  # a register, or a place in memory


@dataclass(frozen=True)
class Facts:
    """A value is nonaffine if it changes between iterations, but not provably by a fixed step."""

    linear: frozenset[str]  # registers carried round the loop that can be advanced
    steering: frozenset[Name]  # what branches and addresses depend on
    control: dict[str, int]  # carried registers that branches depend on, and the bits of each that count
    comparisons: frozenset[Instruction]  # of linear values: each flips at an iteration that can be computed
    only_exit: frozenset[Instruction]  # the one comparison that can end the loop, if there is just one
    arithmetic: frozenset[Instruction]  # narrow results that change: each may wrap
    straight: frozenset[Instruction]  # those of them that change linearly
    compared: frozenset[Instruction]  # those of them that a comparison depends on
    accesses: frozenset[Instruction]  # whose address changes
    erratic: frozenset[Instruction]  # accesses that may pass over an element between two looks
    stored: frozenset[Region]
    curved: bool  # some address is nonaffine, so what lies between two iterations is worth a look
    stale: bool  # a nonaffine value is carried, so skipping changes results
    drifts: bool  # a nonaffine running total steers, so its wraps cannot be foreseen
    data_exit: bool  # a nonaffine value can end the loop
    reads_memory: bool  # branches depend on memory
    waits: bool  # branches depend on other threads, so a repeated state proves nothing
    together: bool  # a block's threads must stay on the same iteration
    inner: frozenset[Instruction]
    nonaffine: frozenset[Name]
    gated: frozenset[Instruction]  # a nonaffine value decides whether they run
    carried: frozenset[str]  # registers
    closed: frozenset[str]  # nonaffine ones that depend only on each other, and so may go round in a cycle
    graph: "_Graph"


class _Graph:
    """What each instruction of a loop reads and sets, memory included."""

    def __init__(self, loop: Loop, places: Mapping[Instruction, tuple[Region, int | None]]) -> None:
        self.body, self.blocks = loop.body, sorted(loop.body, key=lambda block: block.rank)
        self.code = [instruction for block in self.blocks for instruction in block.steps]
        self.reads: dict[Instruction, set[Name]] = {i: set(i.sources) for i in self.code}
        self.sets: dict[Instruction, set[Name]] = {i: set(i.targets) for i in self.code}
        self.carried: set[Name] = {t for i in self.code for t in i.targets if t in loop.header.live}
        self._add_memory(places)
        self.float_accesses = {i for i in self.code if i in places and _holds_floats(places[i][0])}
        self.setters: dict[Name, list[Instruction]] = defaultdict(list)
        for instruction in self.code:
            for name in self.sets[instruction]:
                self.setters[name].append(instruction)

    @cached_property
    def accesses(self) -> list[Instruction]:
        return [instruction for instruction in self.code if instruction.kind in ACCESSES]

    @property
    def addresses(self) -> list[str]:
        return [access.sources[0] for access in self.accesses]

    @property
    def conditions(self) -> list[str]:
        return [block.branch.sources[0] for block in self.blocks if block.branch]

    @property
    def exits(self) -> list[str]:
        """The conditions that can end the loop."""
        return [b.branch.sources[0] for b in self.blocks if b.branch and set(b.successors) - self.body]

    @cached_property
    def inner(self) -> frozenset[Instruction]:
        """The code of the loops within it."""
        return frozenset(i for b in self.blocks[1:] if b.heads for c in b.heads.body for i in c.instructions)

    def only_exit(self) -> frozenset[Instruction]:
        tests = [i for n in self.behind(self.exits, _negates) for i in self.setters[n] if not _negates(i)]
        return frozenset(tests if len(tests) == 1 and len(tests[0].sources) == 2 else ())

    def _add_memory(self, places: Mapping[Instruction, tuple[Region, int | None]]) -> None:
        cells = {i: _cells(i, *places[i]) for i in self.code if i in places}
        stored = {cell for i in cells if i.kind != "load" for cell in cells[i]}
        written: set[Name] = set()
        for instruction, own in cells.items():
            if instruction.kind != "store":
                region, whole = places[instruction][0], (places[instruction][0], None)
                seen = {c for c in stored if c in own or c == whole or (whole in own and c[0] is region)}
                self.reads[instruction] |= seen
                self.carried |= seen - written
            if instruction.kind != "load":
                self.sets[instruction] |= own
                written |= own

    def behind(
        self, names: Iterable[Name], through: Callable[[Instruction], bool] | None = None
    ) -> set[Name]:
        """These names and all that they are computed from, if need be only `through` some instructions."""
        found, stack = set(names), list(names)
        while stack:
            for instruction in self.setters[stack.pop()]:
                if through is None or through(instruction):
                    reads = self.reads[instruction]
                    if through and instruction.kind in ACCESSES:
                        reads = reads - {instruction.sources[0]}
                    stack += reads - found
                    found |= reads
        return found

    def is_total(self, name: Name) -> bool:
        """Whether a value comes of itself by additions."""
        adders = (i for n in self.behind([name], _hands_a_sum_on) for i in self.setters[n] if _sums(i))
        return any(name in self.behind(adder.sources, _hands_a_sum_on) for adder in adders)

    def mask(self, register: str) -> int:
        """PTX keeps a one-byte variable in a wider register, whose high bits are then of no account."""
        types = (i.variable.dtype for i in self.setters[register] if i.variable and not i.variable.pointer)
        return 0xFF if any(dtype and dtype.itemsize == 1 for dtype in types) else -1

    @cached_property
    def under(self) -> dict[BasicBlock, list[Instruction]]:
        """For each branch, the code that it decides on."""
        decided = {block: flow.under(block, self.blocks) for block in self.blocks if block.branch}
        return {block: [i for b in blocks for i in b.instructions] for block, blocks in decided.items()}

    def is_closed(self, name: str, carried: set[Name]) -> bool:
        """Whether a register's next value depends on nothing that changes but these carried ones."""
        names, count = self.behind([name]), 0
        while count != len(names):
            count, setters = len(names), {i for n in names for i in self.setters[n]}
            gates = (b.branch for b, code in self.under.items() if b.branch and not setters.isdisjoint(code))
            names = self.behind([*names, *(gate.sources[0] for gate in gates)])
        return names & self.carried <= carried and not any(i.volatile for i in setters)


def _cells(instruction: Instruction, region: Region, offset: int | None) -> set[tuple[Region, int | None]]:
    if offset is None:
        return {(region, None)}
    return {(region, offset + k) for k in range(instruction.span)}


def _holds_floats(region: Region) -> bool:
    return isinstance(region, TensorMemory) and is_float(region.tensor.dtype)


def _has_role(instruction: Instruction, *roles: Role) -> bool:
    return instruction.operator is not None and instruction.operator.role in roles


def _sums(instruction: Instruction) -> bool:
    return instruction.operator is not None and instruction.operator.sums


def _hands_a_sum_on(instruction: Instruction) -> bool:
    copies = instruction.kind in ("move", "pack", "unpack", "load", "store")
    return copies or _sums(instruction) or _has_role(instruction, Role.CONVERTS, Role.SELECTS)


def _negates(instruction: Instruction) -> bool:
    return instruction.name == "not"


def _may_wrap(instruction: Instruction) -> bool:
    operation = instruction.operation
    return bool(
        operation and operation.operator and operation.operator.grows and operation.results[0] in _NARROW
    )


def _is_linear(instruction: Instruction, changing: set[Name]) -> bool:
    operation = instruction.operation
    if not (operation and operation.operator):
        return instruction.kind == "move"
    fixed = operation.operator.linear_if_fixed
    if fixed is None or not operation.on_integers or operation.part == "hi":
        return False
    return not fixed or any(instruction.sources[k] not in changing for k in fixed)


class _Motion:
    """Which of a loop's values change from iteration to iteration, and which of those are nonaffine."""

    def __init__(self, graph: _Graph) -> None:
        self.graph = graph
        self.changing = set(graph.carried)
        self.nonaffine = {
            name for name in self.changing if not isinstance(name, str)
        }  # memory is not advanced
        self.gated: set[Instruction] = set()
        self._decided: set[BasicBlock] = set()
        count = -1
        while count != len(self.changing) + len(self.nonaffine):
            count = len(self.changing) + len(self.nonaffine)
            self._through_values()
            self._through_branches()
            self.changing |= self.nonaffine

    def _through_values(self) -> None:
        for instruction in self.graph.code:
            reads, sets = self.graph.reads[instruction], self.graph.sets[instruction]
            moves = self.moves(instruction)
            if (
                reads & self.nonaffine
                or instruction.volatile
                or (moves and not _is_linear(instruction, self.changing))
            ):
                self.nonaffine |= sets
            elif moves and not _has_role(instruction, Role.COMPARES):  # which is constant until it flips
                self.changing |= sets

    def _through_branches(self) -> None:
        graph = self.graph
        for block in graph.blocks:
            if block.branch and block.branch.sources[0] in self.nonaffine and block not in self._decided:
                self._decided.add(block)
                self.gated.update(graph.under[block])
                assigned = {name for i in graph.under[block] for name in graph.sets[i]}
                # A temporary that lives and dies under the branch is as linear as its inputs.
                self.nonaffine |= {n for n in assigned if n in graph.carried or len(graph.setters[n]) > 1}

    def moves(self, instruction: Instruction) -> bool:
        return not self.graph.reads[instruction].isdisjoint(self.changing)

    def is_straight(self, instruction: Instruction) -> bool:
        return self.moves(instruction) and self.graph.sets[instruction].isdisjoint(self.nonaffine)

    def comparisons(self) -> frozenset[Instruction]:
        return frozenset(
            i for i in self.graph.code if i.operator and i.operator.turns and self.is_straight(i)
        )

    def arithmetic(self) -> frozenset[Instruction]:
        """Leaves out what changes only with float data, such as the exponents in `pow`: that has no trend."""
        graph = self.graph
        code = [i for i in graph.code if i not in graph.float_accesses]
        trending, count = set(graph.carried), -1
        while count != len(trending):
            count = len(trending)
            for instruction in code:
                if instruction.volatile or graph.reads[instruction] & trending:
                    trending |= graph.sets[instruction]
        return frozenset(i for i in code if _may_wrap(i) and self.moves(i) and graph.reads[i] & trending)

    def compared(self) -> frozenset[Instruction]:
        names = self.graph.behind([name for i in self.comparisons() for name in i.sources]) - self.nonaffine
        return frozenset(i for i in self.arithmetic() if i.targets[0] in names)

    def closed(self) -> frozenset[str]:
        names, count = _registers(self.graph.carried & self.nonaffine), -1
        while count != len(names):
            count, names = len(names), frozenset(n for n in names if self.graph.is_closed(n, set(names)))
        return names

    def moving_accesses(self) -> frozenset[Instruction]:
        return frozenset(i for i in self.graph.accesses if i.sources[0] in self.changing)

    def erratic_accesses(self) -> frozenset[Instruction]:
        return frozenset(
            i for i in self.moving_accesses() if i.sources[0] in self.nonaffine or i in self.graph.inner
        )


def _registers(names: Iterable[Name]) -> frozenset[str]:
    return frozenset(name for name in names if isinstance(name, str))


def analyse(loop: Loop, places: Mapping[Instruction, tuple[Region, int | None]]) -> Facts:
    graph = _Graph(loop, places)
    motion = _Motion(graph)
    nonaffine, exits, addresses = motion.nonaffine, graph.exits, graph.addresses
    control = graph.behind(graph.conditions)
    deciders = [i for name in control for i in graph.setters[name]]
    return Facts(
        linear=_registers(graph.carried - nonaffine),
        steering=frozenset(control | graph.behind(addresses)),
        control={name: graph.mask(name) for name in _registers(graph.carried & control)},
        comparisons=motion.comparisons(),
        only_exit=graph.only_exit(),
        arithmetic=motion.arithmetic(),
        straight=frozenset(filter(motion.is_straight, motion.arithmetic())),
        compared=motion.compared(),
        accesses=motion.moving_accesses(),
        erratic=motion.erratic_accesses(),
        stored=frozenset(places[i][0] for i in graph.accesses if i.kind != "load" and i in places),
        curved=not nonaffine.isdisjoint(addresses),
        stale=not nonaffine.isdisjoint(graph.carried),
        drifts=any(map(graph.is_total, graph.carried & nonaffine & graph.behind(addresses + exits))),
        data_exit=not nonaffine.isdisjoint(exits),
        reads_memory=any(i.kind == "load" for i in deciders),
        waits=bool(exits) and any(i.volatile or i.kind in _COLLECTIVES for i in deciders),
        together=any(i.kind in _COLLECTIVES for i in graph.code),
        inner=graph.inner,
        nonaffine=frozenset(nonaffine),
        gated=frozenset(motion.gated),
        carried=_registers(graph.carried),
        closed=motion.closed(),
        graph=graph,
    )
