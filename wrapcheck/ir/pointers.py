"""Which of a kernel's parameters each access may go through, read off its code."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from wrapcheck.ir.program import ACCESSES, Instruction, Program
from wrapcheck.model.binding import Argument

_LOADED = -1  # stands for every pointer that may have been put in memory


@lru_cache(maxsize=32)
def bases(program: Program) -> dict[Instruction, frozenset[int]]:
    """For each access, the numbers of the parameters that its address may be made from."""
    held: dict[str, set[int]] = defaultdict(set)
    users: dict[str, list[Instruction]] = defaultdict(list)
    stored: set[int] = set()
    for instruction in program.instructions:
        for source in instruction.sources if instruction.kind not in ACCESSES else ():
            users[source].append(instruction)
        for target in instruction.targets if instruction.kind in ACCESSES else ():
            held[target] |= _loads(program, instruction)
    stack = [name for name, numbers in held.items() if numbers]
    while stack:
        name = stack.pop()
        for target in (t for user in users[name] for t in user.targets if program.registers[t].kind != "b"):
            if not held[name] <= held[target]:
                held[target] |= held[name]
                stack.append(target)
    accesses = [instruction for instruction in program.instructions if instruction.kind in ACCESSES]
    for access in accesses:
        stored.update(*(held[source] for source in access.sources[1:]))
    stored |= {k for k, parameter in enumerate(program.parameters) if parameter.size > 8}  # structs
    return {
        access: frozenset((own | stored if _LOADED in own else own) - {_LOADED})
        for access in accesses
        for own in [held[access.sources[0]] if access.space in ("", "global") else set()]
    }


def outputs(program: Program, arguments: Sequence[Argument]) -> set[str]:
    """The tensors that a launch is able to write."""
    written = {k for access, numbers in bases(program).items() if access.kind != "load" for k in numbers}
    chosen = arguments if program.unsupported else [arguments[k] for k in written]
    return {cell.tensor for argument in chosen for cell in argument.cells if cell.tensor}


def _loads(program: Program, load: Instruction) -> set[int]:
    if load.space != "param":
        return {_LOADED} if load.span >= 8 else set()
    spans = list(enumerate(zip(program.parameter_offsets, program.parameters, strict=True)))
    if load.sources[0] not in program.constants:
        return {k for k, (_, parameter) in spans if parameter.size >= 8}
    at = int(program.constants[load.sources[0]][0]) + load.offset
    return {k for k, (start, p) in spans if start <= at < start + p.size and p.size >= 8}
