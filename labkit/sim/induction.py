"""Works out, from a loop's code, which of its values change linearly from trip to trip."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from labkit.sim.memory import Region
from labkit.sim.program import ACCESSES, Block, Instruction, Loop

_INTEGER = re.compile(r"[bsu](8|16|32|64)")
_LINEAR = {"add", "sub", "neg", "not", "cvt", "mul", "mad", "shl", "selp", "min", "max", "setp"}
_COLLECTIVES = ("wait", "tally", "shuffle", "collective")
Name = Hashable  # a register, or a place in memory


@dataclass(frozen=True)
class Facts:
    """A value is "bent" if it changes from trip to trip, but not provably in a straight line."""

    linear: frozenset[str]  # registers carried round the loop that can be advanced
    steering: frozenset[Name]  # what branches and addresses depend on
    control: dict[str, int]  # carried registers that branches depend on, and the bits of each that count
    comparisons: frozenset[Instruction]  # of linear values: each flips at a trip that can be computed
    only_exit: frozenset[Instruction]  # the one comparison that can end the loop, if there is just one
    arithmetic: frozenset[Instruction]  # narrow results that change: each may wrap
    compared: frozenset[Instruction]  # those of them that a comparison depends on
    accesses: frozenset[Instruction]  # whose address changes
    erratic: frozenset[Instruction]  # accesses that may pass over an element between two looks
    stored: frozenset[Region]
    curved: bool  # some address is bent, so what lies between two trips is worth a look
    stale: bool  # a bent value is carried, so skipping changes results
    drifts: bool  # a bent running total steers, so skipping could hide an overflow
    data_exit: bool  # a bent value can end the loop
    reads_memory: bool  # branches depend on memory
    waits: bool  # branches depend on other threads, so a repeated state proves nothing
    together: bool  # a block's threads must stay on the same trip
    inner: frozenset[Instruction]


class _Graph:
    """What each instruction of a loop reads and sets, memory included."""

    def __init__(self, loop: Loop, places: Mapping[Instruction, tuple[Region, int | None]]) -> None:
        self.blocks = sorted(loop.body, key=lambda block: block.rank)
        self.code = [instruction for block in self.blocks for instruction in block.steps]
        self.reads: dict[Instruction, set[Name]] = {i: set(i.sources) for i in self.code}
        self.sets: dict[Instruction, set[Name]] = {i: set(i.targets) for i in self.code}
        cells = {i: _cells(i, *places[i]) for i in self.code if i in places}
        stored = {cell for i in cells if i.kind != "load" for cell in cells[i]}
        self.carried: set[Name] = {t for i in self.code for t in i.targets if t in loop.header.live}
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
        self.setters: dict[Name, list[Instruction]] = defaultdict(list)
        for instruction in self.code:
            for name in self.sets[instruction]:
                self.setters[name].append(instruction)

    def behind(self, names: Iterable[Name], through: set[str] | None = None) -> set[Name]:
        """These names and all that they are computed from, if need be only by the named instructions."""
        found, stack = set(names), list(names)
        while stack:
            for instruction in self.setters[stack.pop()]:
                if through is None or instruction.name in through:
                    reads = self.reads[instruction]
                    if through and instruction.kind in ACCESSES:
                        reads = reads - {instruction.sources[0]}
                    stack += reads - found
                    found |= reads
        return found

    def accumulates(self, name: Name) -> bool:
        sums = {"mov", "add", "sub", "mad", "cvt", "selp", "ld", "st"}
        adders = [
            i for n in self.behind([name], sums) for i in self.setters[n] if i.name in ("add", "sub", "mad")
        ]
        return any(name in self.behind(adder.sources, sums) for adder in adders)

    def mask(self, register: str) -> int:
        """PTX keeps a one-byte variable in a wider register, whose high bits are then of no account."""
        types = (i.variable.dtype for i in self.setters[register] if i.variable and not i.variable.pointer)
        return 0xFF if any(dtype and dtype.itemsize == 1 for dtype in types) else -1

    def under(self, block: Block) -> set[Block]:
        """The blocks that run, or run more often, depending on this block's branch."""
        body, found = set(self.blocks), set[Block]()
        for other in self.blocks[1:]:
            if other.heads and block in other.heads.body and set(block.successors) - other.heads.body:
                found |= other.heads.body
        ways = {successor for successor in block.successors if successor in body}
        while len(ways) > 1:
            ways.remove(first := min(ways, key=lambda way: way.rank))
            found.add(first)
            ways |= {s for s in first.successors if s in body and s.rank > first.rank}
        return found


def _cells(instruction: Instruction, region: Region, offset: int | None) -> set[tuple[Region, int | None]]:
    if offset is None:
        return {(region, None)}
    return {(region, offset + k) for k in range(instruction.span)}


def _is_linear(instruction: Instruction, changing: set[Name]) -> bool:
    if instruction.kind == "move":
        return True
    if instruction.name not in _LINEAR or not instruction.operation or ".hi.s" in instruction.opcode:
        return False
    types = {*instruction.operation.sources, *instruction.operation.results} - {"pred"}
    if not all(_INTEGER.fullmatch(type_) for type_ in types):
        return False
    if instruction.name in ("mul", "mad"):
        return ".hi" not in instruction.opcode and not set(instruction.sources[:2]) <= changing
    return instruction.name != "shl" or instruction.sources[1] not in changing


def _is_volatile(instruction: Instruction) -> bool:
    ordered = re.search(r"\.(volatile|relaxed|acquire)", instruction.opcode)
    return instruction.kind == "atomic" or (instruction.kind == "load" and ordered is not None)


def analyse(loop: Loop, places: Mapping[Instruction, tuple[Region, int | None]]) -> Facts:
    graph = _Graph(loop, places)
    changing = set(graph.carried)
    bent = {name for name in changing if not isinstance(name, str)}  # memory is not advanced
    decided: set[Block] = set()
    count = -1
    while count != len(changing) + len(bent):
        count = len(changing) + len(bent)
        for instruction in graph.code:
            reads = graph.reads[instruction]
            if (
                reads & bent
                or _is_volatile(instruction)
                or (reads & changing and not _is_linear(instruction, changing))
            ):
                bent |= graph.sets[instruction]
            elif reads & changing and instruction.name != "setp":  # which is constant until it flips
                changing |= graph.sets[instruction]
        for block in graph.blocks:
            if block.branch and block.branch.sources[0] in bent and block not in decided:
                decided.add(block)
                assigned = {
                    name for b in graph.under(block) for i in b.instructions for name in graph.sets[i]
                }
                # A temporary that lives and dies under the branch is as linear as its inputs.
                bent |= {name for name in assigned if name in graph.carried or len(graph.setters[name]) > 1}
        changing |= bent
    branches = [block for block in graph.blocks if block.branch]
    exits = [b.branch.sources[0] for b in branches if b.branch and set(b.successors) - loop.body]
    accesses = [i for i in graph.code if i.kind in ACCESSES]
    addresses = [i.sources[0] for i in accesses]
    control = graph.behind([block.branch.sources[0] for block in branches if block.branch])
    deciders = [i for name in control for i in graph.setters[name]]
    straight = [i for i in graph.code if graph.reads[i] & changing and not graph.sets[i] & bent]
    comparisons = {i for i in straight if i.name in ("setp", "min", "max")}
    compared = graph.behind([name for i in comparisons for name in i.sources])
    arithmetic = {
        i
        for i in graph.code
        if i.name in ("add", "sub", "mul", "mad", "shl", "cvt")
        and i.operation
        and i.operation.results[0] in ("s32", "u32", "b32", "s16", "u16")
        and graph.reads[i] & changing
    }
    tests = [i for n in graph.behind(exits, {"not"}) for i in graph.setters[n] if i.name != "not"]
    inner = {i for b in graph.blocks[1:] if b.heads for c in b.heads.body for i in c.instructions}
    moving = {i for i in accesses if i.sources[0] in changing}
    return Facts(
        linear=frozenset(name for name in graph.carried - bent if isinstance(name, str)),
        steering=frozenset(control | graph.behind(addresses)),
        control={name: graph.mask(name) for name in graph.carried & control if isinstance(name, str)},
        comparisons=frozenset(comparisons),
        only_exit=frozenset(tests if len(tests) == 1 and len(tests[0].sources) == 2 else ()),
        arithmetic=frozenset(arithmetic),
        compared=frozenset(i for i in arithmetic if i.targets[0] in compared and i.targets[0] not in bent),
        accesses=frozenset(moving),
        erratic=frozenset(i for i in moving if i.sources[0] in bent or i in inner),
        stored=frozenset(places[i][0] for i in accesses if i.kind != "load" and i in places),
        curved=any(address in bent for address in addresses),
        stale=bool(graph.carried & bent),
        drifts=any(map(graph.accumulates, graph.carried & bent & graph.behind(addresses + exits))),
        data_exit=any(name in bent for name in exits),
        reads_memory=any(i.kind == "load" for i in deciders),
        waits=bool(exits) and any(_is_volatile(i) or i.kind in _COLLECTIVES for i in deciders),
        together=any(i.kind in _COLLECTIVES for i in graph.code),
        inner=frozenset(inner),
    )
