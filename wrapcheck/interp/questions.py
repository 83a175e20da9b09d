"""Chooses between a bug and a question, for an unmarked wrap that has reached a sink. Neither is clean.

The rules read types and data flow, and never the size of a number. docs/check/verdicts.md has examples.
"""

from typing import NamedTuple

from wrapcheck.ir import idioms
from wrapcheck.ir.isa import width
from wrapcheck.ir.program import ACCESSES, Instruction, Program
from wrapcheck.model.report import Sink

_INDEXING = ("add", "mul", "mad", "cvt", "mov")


class Wrap(NamedTuple):
    origin: Instruction
    reader: Instruction  # the sink's instruction
    sink: Sink
    mixed: bool  # its bits were mixed or cut on the way, as a hash's or a bit field's are
    read_signed: bool  # it was first read as a signed number
    below_zero: bool  # the exact value is negative


def is_question(program: Program, wrap: Wrap) -> bool:
    """Signed overflow and faults are always bugs, and do not come here."""
    origin = wrap.origin
    if wrap.reader.kind == "call" or _is_thread_index(program, origin):  # a grid is no hash either
        return False
    if wrap.mixed or wrap.sink == "bits":
        return True
    if origin.must_not_wrap:
        return False
    if origin.counts:
        return not wrap.read_signed
    if origin.operator and origin.operator.overflows:
        return _may_be_modular(program, wrap)
    return _may_be_a_bit_pattern(program, wrap)


def _may_be_modular(program: Program, wrap: Wrap) -> bool:
    """Unsigned arithmetic is defined to wrap. Counters, checksums, range tests and carry tests use that."""
    origin, operation = wrap.origin, wrap.origin.operation
    assert operation
    if wrap.sink in ("address", "handed_on") or origin.name == "abs":
        return False
    if program.triton and operation.sign == "s":
        return False
    if (origin.name == "sub" or wrap.below_zero) and (program.typed or not wrap.read_signed):
        return True
    if wrap.read_signed or _is_widened(program, origin):
        return False
    if wrap.sink != "comparison":
        return wrap.sink != "divisor"
    assert wrap.reader.operation
    compared = {idioms.root(program, source) for source in wrap.reader.sources}
    tests_carry = origin.name == "add" and any(
        idioms.root(program, source) in compared - {origin} for source in origin.sources
    )
    return tests_carry or not wrap.reader.operation.ordered


def _is_widened(program: Program, origin: Instruction) -> bool:
    """Whether the result goes on in 64 bits, which shows that it was expected to need them."""
    return any(i.widens("su") and origin in program.all_producers(i.sources[0]) for i in program.instructions)


def _may_be_a_bit_pattern(program: Program, wrap: Wrap) -> bool:
    """For a conversion: to a narrower type, to the other signedness, or between integers and floats."""
    origin, operation = wrap.origin, wrap.origin.operation
    if operation and origin.name == "cvt" and not operation.on_integers:
        return wrap.sink != "address" and not operation.sign and from_data(program, origin.sources[0])
    if idioms.is_split(program, origin):
        return True
    before, after = _widths(program, origin)
    if before <= after:
        return wrap.sink not in ("address", "handed_on")
    is_index_type = after >= 32
    return not is_index_type and (wrap.sink == "store" or from_data(program, origin.sources[-1]))


def _widths(program: Program, conversion: Instruction) -> tuple[int, int]:
    """The bits that it takes, and the bits that it keeps."""
    operation, source = conversion.operation, conversion.sources[-1]
    if program.keeps_a_byte(conversion):
        return 32, 8
    if operation and conversion.name == "cvt":
        return 8 * program.size_of(source), min(width(operation.sources[0]), width(operation.results[0]))
    if operation and conversion.name == "and":
        return 64, 32
    if operation and operation.factor_bits:
        return 32, operation.factor_bits
    if conversion.kind in ("move", "store", "atomic"):
        return 8 * program.size_of(source), width(conversion.type)
    return 0, 0


def _is_thread_index(program: Program, origin: Instruction) -> bool:
    """Whether it makes an index of nothing but threadIdx, blockIdx, blockDim and gridDim, or narrows one."""
    if origin.name not in _INDEXING or idioms.is_split(program, origin):
        return False
    if origin.name in ("cvt", "mov") and _widths(program, origin) != (64, 32):
        return False
    code = {origin}.union(*map(program.behind, origin.sources))
    return all(i.name in _INDEXING and program.constants.keys().isdisjoint(i.sources) for i in code)


def from_data(program: Program, register: str) -> bool:
    return any(i.kind in ACCESSES and i.space != "param" for i in program.behind(register))


def is_plain_sum(program: Program, origin: Instruction) -> bool:
    """Whether it adds numbers of which none is a product, as the sum before a midpoint's shift does."""
    terms = (made for source in origin.sources for made in program.all_producers(source))
    scaled = any(i.name in ("mul", "mad", "shl") and i.operation and i.operation.part == "lo" for i in terms)
    return origin.name == "add" and not scaled
