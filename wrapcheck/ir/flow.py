"""Cuts code into basic blocks, finds its loops, and orders them so that diverged lanes meet again."""

from collections import Counter

from wrapcheck.ir.program import BasicBlock, Instruction, Loop, Program
from wrapcheck.model.errors import LabkitError

MAX_LOOP_DEPTH = 32
_MAX_BLOCK = 64  # dead registers are freed between blocks
# Against an add's 1.
_COSTS = {
    "move": 0,
    "folded": 0,
    "load": 6,
    "store": 6,
    "atomic": 20,
    "shuffle": 4,
    "collective": 8,
    "exchange": 12,
}


def arrange(program: Program, code: list[Instruction]) -> None:
    entry = _cut(code)
    order, back_edges = _walk(entry)
    loops = _close_loops(order, back_edges)
    place = {block: k for k, block in enumerate(_walk(entry)[0])}
    # A loop's blocks go together, its latch last: lanes that leave wait below it, the rest start each
    # iteration as one group.
    keys: dict[BasicBlock, list[float]] = {block: [] for block in place}
    for loop in sorted(loops, key=lambda loop: place[loop.header]):
        for block in loop.body:
            keys[block].append(place[loop.header])
    program.basic_blocks = sorted(place, key=lambda b: [*keys[b], float("inf") if b.closes else place[b]])
    for rank, block in enumerate(program.basic_blocks):
        block.rank = rank
        block.cost = 1 + (3 if block.closes else 0) + sum(_COSTS.get(i.kind, 1) for i in block.steps)
        for instruction in block.steps:
            program.instructions.append(instruction)
            instruction.id = len(program.instructions)
            for target in instruction.targets:
                program.producers.setdefault(target, []).append(instruction)
            if instruction.kind == "unsupported":
                program.unsupported = program.unsupported or instruction.opcode
    _find_live(program.basic_blocks)


def under(block: BasicBlock, blocks: list[BasicBlock]) -> set[BasicBlock]:
    """Those that run, or run more often, depending on this block's branch. `blocks` are a loop's or a
    program's, by rank."""
    body, found = set(blocks), set[BasicBlock]()
    for other in blocks[1:]:
        if other.heads and block in other.heads.body and set(block.successors) - other.heads.body:
            found |= other.heads.body
    ways = {successor for successor in block.successors if successor in body}
    while len(ways) > 1:
        ways.remove(first := min(ways, key=lambda way: way.rank))
        found.add(first)
        ways |= {s for s in first.successors if s in body and s.rank > first.rank}
    return found


def _cut(code: list[Instruction]) -> BasicBlock:
    used = {label for instruction in code if instruction.kind == "branch" for label in instruction.labels}
    labelled = {label: BasicBlock() for label in used}
    entry = block = BasicBlock()
    for instruction in code:
        following = None
        if instruction.kind == "label":
            following = labelled.get(instruction.labels[0])
        elif instruction.kind == "wait" or instruction.names_lanes or len(block.instructions) >= _MAX_BLOCK:
            following = BasicBlock()  # lanes wait at the start of a block
        if following:
            block.successors, block = [following], following
        if instruction.kind in ("branch", "exit"):
            block.successors = [labelled[label] for label in instruction.labels]
            block.branch = instruction if instruction.sources else None
            block = BasicBlock()
        elif instruction.kind != "label":
            block.instructions.append(instruction)
    return entry


def _walk(entry: BasicBlock) -> tuple[list[BasicBlock], dict[BasicBlock, list[BasicBlock]]]:
    """Reverse postorder, and for each loop's header the blocks that jump back to it."""
    finished: list[BasicBlock] = []
    back_edges: dict[BasicBlock, list[BasicBlock]] = {}
    seen, open_ = {entry}, {entry}
    stack = [(entry, iter(entry.successors[::-1]))]
    while stack:
        block, successors = stack[-1]
        successor = next(successors, None)
        if successor is None:
            finished.append(stack.pop()[0])
            open_.remove(block)
        elif successor in open_:
            back_edges.setdefault(successor, []).append(block)
        elif successor not in seen:
            seen.add(successor)
            open_.add(successor)
            stack.append((successor, iter(successor.successors[::-1])))
    return finished[::-1], back_edges


def _close_loops(order: list[BasicBlock], back_edges: dict[BasicBlock, list[BasicBlock]]) -> list[Loop]:
    place = {block: k for k, block in enumerate(order)}
    latches = {header: BasicBlock(successors=[header]) for header in back_edges}
    for header, tails in back_edges.items():
        place[latches[header]] = place[header]
        for tail in tails:
            tail.successors = [latches[header] if s is header else s for s in tail.successors]
    predecessors: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in place}
    for block in place:
        for successor in block.successors:
            predecessors[successor].append(block)
    loops, depths = [], Counter[BasicBlock]()
    for header, latch in latches.items():
        body, stack = {header}, [latch]
        while stack:
            block = stack.pop()
            if block not in body and place[block] >= place[header]:
                body.add(block)
                stack += predecessors[block]
        depths.update(body)
        if max(depths[block] for block in body) > MAX_LOOP_DEPTH:
            raise LabkitError(f"the code is past the limit of {MAX_LOOP_DEPTH} nested loops, inlined")
        header.heads = latch.closes = Loop(header, body)
        loops.append(header.heads)
    return loops


def _find_live(blocks: list[BasicBlock]) -> None:
    uses, sets = {}, {}
    for block in blocks:
        needed: set[str] = set()
        for instruction in reversed(block.steps):
            needed.difference_update(instruction.targets)
            needed.update(name for name in instruction.sources if name[0] != "=")
        uses[block], sets[block] = frozenset(needed), {t for i in block.instructions for t in i.targets}
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            live = uses[block].union(*(successor.live - sets[block] for successor in block.successors))
            changed |= live != block.live
            block.live = live
