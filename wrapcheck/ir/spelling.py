"""Writes the expression that an instruction computes, so that a report can name a value that has no variable.

It is rebuilt from the instructions, so it has no casts, and its macros are expanded.
"""

from wrapcheck.ir.program import Instruction, Program

_SIGNS = {"mul": "*", "div": "/", "rem": "%", "add": "+", "sub": "-", "shl": "<<", "shr": ">>"}
_RANKS = {"*": 3, "/": 3, "%": 3, "+": 2, "-": 2, "<<": 1, ">>": 1}
_NAME = 4  # the rank of what needs no brackets
_SPECIAL = {"%tid": "threadIdx", "%ntid": "blockDim", "%ctaid": "blockIdx", "%nctaid": "gridDim"}
_MAX_DEPTH = 24  # instructions, of which most are moves
_MAX_CHARS = 60
Spelled = tuple[str, int]  # the text, and the rank of its outermost operator


class _Unspelled(Exception):
    """Some part of it has no name in the source."""


def expression(program: Program, instruction: Instruction) -> str | None:
    """Of arithmetic, its result. Of a conversion or a store, the value that it takes."""
    if program.triton or not program.debug or not instruction.sources or instruction.kind == "atomic":
        return None
    try:
        if instruction.kind == "store":
            text, _ = _value(program, instruction.sources[1], instruction.scope, 0)
        else:
            text, _ = _result(program, instruction, 0)
    except _Unspelled:
        return None
    return text if len(text) <= _MAX_CHARS else None


def _value(program: Program, register: str, scope: str, depth: int) -> Spelled:
    special, _, axis = register.partition(".")
    if special in _SPECIAL:
        return f"{_SPECIAL[special]}.{axis}", _NAME
    if register in program.constants:
        bits = program.constants[register]
        number = int(bits.view(f"i{bits.itemsize}")[0])
        if number < 0:  # it may as well be a large unsigned literal
            raise _Unspelled
        return str(number), _NAME
    producers = program.producers.get(register, [])
    if any(producer.scope != scope for producer in producers):  # another function has other names
        raise _Unspelled
    if variable := next((i.variable for i in producers if i.variable and not i.library), None):
        return variable.name, _NAME
    if len(producers) != 1 or depth > _MAX_DEPTH:
        raise _Unspelled
    return _result(program, producers[0], depth + 1)


def _result(program: Program, instruction: Instruction, depth: int) -> Spelled:
    operation, sources = instruction.operation, instruction.sources
    if instruction.kind == "move" or (operation and instruction.name == "cvt" and operation.on_integers):
        return _value(program, sources[0], instruction.scope, depth)
    if instruction.kind == "load" and not instruction.offset:
        return _element(program, instruction, depth)
    if instruction.library or not (operation and operation.on_integers and operation.part == "lo"):
        raise _Unspelled
    if instruction.name not in _SIGNS:
        raise _Unspelled
    sign = _SIGNS[instruction.name]
    operands = (_value(program, source, instruction.scope, depth) for source in sources)
    (left, left_rank), (right, right_rank) = operands
    left = left if left_rank >= _RANKS[sign] else f"({left})"
    right = right if right_rank > _RANKS[sign] else f"({right})"
    return f"{left} {sign} {right}", _RANKS[sign]


def _element(program: Program, load: Instruction, depth: int) -> Spelled:
    """`array[index]`, if the address is a pointer plus an index that is scaled by the element's size."""
    added = program.producer(load.sources[0])
    if not isinstance(added, Instruction) or added.name != "add":
        raise _Unspelled
    pointer, offset = added.sources
    if load.span > 1:
        scaled = program.producer(offset)
        if not isinstance(scaled, Instruction) or scaled.name not in ("shl", "mul"):
            raise _Unspelled
        offset = scaled.sources[0]
    array, rank = _value(program, pointer, load.scope, depth)
    if rank != _NAME or not array.isidentifier():
        raise _Unspelled
    return f"{array}[{_value(program, offset, load.scope, depth)[0]}]", _NAME
