"""The one table of sinks: which operands of an instruction must not have wrapped."""

from wrapcheck.ir.isa import Role
from wrapcheck.ir.program import ACCESSES, Instruction
from wrapcheck.model.report import Sink


def sinks_of(instruction: Instruction) -> dict[int, Sink]:
    """The sink of each such operand, by its place among the sources.

    A stored value counts only if it goes to a tensor. In shared and local memory it is followed further.
    """
    operation, operands = instruction.operation, range(len(instruction.sources))
    if instruction.kind in ACCESSES:
        return {k: "store" if k else "address" for k in operands}
    if instruction.kind == "call":
        return dict.fromkeys(operands, "handed_on")
    if instruction.kind != "compute" or not (operation and operation.sign and operation.operator):
        return {}
    if operation.operator.role is Role.COMPARES:
        return {0: "comparison", 1: "comparison"}
    if operation.operator.role is Role.CONVERTS and not operation.on_integers:
        return {0: "float"}
    if instruction.name in ("div", "rem"):
        return {1: "divisor"}
    return {}
