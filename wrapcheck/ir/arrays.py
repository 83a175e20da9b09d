"""Gives each access the shared and local arrays that its address may be made from.

They lie side by side in memory, so the address alone cannot show that an index has left one for the next.
"""

from collections import defaultdict

from wrapcheck.ir.program import ACCESSES, Array, Instruction, Program


def attach(program: Program, roots: dict[str, set[Array]]) -> None:
    """`roots` has the registers and constants that are set to the address of an array."""
    held: dict[str, set[Array]] = defaultdict(set, roots)
    users: dict[str, list[Instruction]] = defaultdict(list)
    accesses = [instruction for instruction in program.instructions if instruction.kind in ACCESSES]
    for instruction in program.instructions:
        if instruction.kind not in ACCESSES:
            for source in instruction.sources:
                users[source].append(instruction)
    pending = list(roots)
    while pending:
        _spread(program, held, users, pending)
        # Any pointer that is loaded may be any of those that were stored.
        stored = {array for access in accesses for source in access.sources[1:] for array in held[source]}
        loaded = (t for a in accesses if a.space != "param" and a.type[1:] == "64" for t in a.targets)
        pending = [target for target in loaded if not stored <= held[target]]
        for target in pending:
            held[target] |= stored
    for access in accesses:
        access.arrays = tuple(sorted(held[access.sources[0]]))


def _spread(
    program: Program, held: dict[str, set[Array]], users: dict[str, list[Instruction]], pending: list[str]
) -> None:
    while pending:
        name = pending.pop()
        for target in (target for user in users[name] for target in user.targets):
            if program.registers[target].kind != "b" and not held[name] <= held[target]:
                held[target] |= held[name]
                pending.append(target)
