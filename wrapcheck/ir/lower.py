"""Spells asynchronous copies and tensor-core instructions with plain loads and stores.

Two instructions of our own remain: `exchange` moves the fragments of matrices between a warp's lanes, and
`unknown` sets registers to numbers that are not worked out. A copy is complete as soon as it starts.
"""

import re
from collections.abc import Callable

from wrapcheck.ir.isa import Unsupported
from wrapcheck.ir.parse import Address, Function, Operand

Fresh = Callable[[str], str]  # gives a new register of this type
_WAITS = re.compile(r"(cp\.async|wgmma)\.(commit_group|wait_group|wait_all|fence)|griddepcontrol|setmaxnreg")
_PRODUCTS = re.compile(r"mma\.|wmma\.mma\.|wgmma\.mma_async\.")
_COPY = re.compile(r"cp\.async\.c[ag]\.shared(::cta)?\.global(\.L2::\w+)*")
_MATRIX = re.compile(r"(ld|st)matrix((\.(sync|aligned|m8n8|x[124]|trans|shared(::cta)?))+)\.b16")
_ATOMICS = re.compile(r"(atom|red)\..*(\.v[248])\..*")


def lower(
    opcode: str, operands: list[Operand], function: Function, fresh: Fresh, target: int
) -> list[str] | None:
    """The statements that stand for this one, or None if it stands for itself."""
    if _WAITS.match(opcode):
        return []
    if _PRODUCTS.match(opcode):
        return [f"unknown.{'s32' if '.s32' in opcode else 'f32'} {_vector(operands[0])}"]
    if opcode.startswith("createpolicy"):
        return [f"mov.b64 {operands[0]}, 0"]
    if _COPY.fullmatch(opcode):
        return _copy(operands[: len(operands) - ("cache_hint" in opcode)], function, fresh)
    if match := _MATRIX.fullmatch(opcode):
        return _matrix(match[1] == "ld", match[2], operands, fresh, target)
    if match := _ATOMICS.fullmatch(opcode):
        return _atomics(opcode.replace(match[2], "").replace(".L2::cache_hint", ""), operands)
    return None


def _vector(names: Operand) -> str:
    return "{" + ", ".join(names if isinstance(names, list) else [str(names)]) + "}"


def _address(operand: Operand) -> Address:
    if not isinstance(operand, Address):
        raise Unsupported(f"the address {operand}")
    return operand


def _at(operand: Operand, offset: int = 0) -> str:
    return f"[{_address(operand).base}+{_address(operand).offset + offset}]"


def _copy(operands: list[Operand], function: Function, fresh: Fresh) -> list[str]:
    """A fourth operand says how many bytes to read, or as a predicate to read none. The rest are zeros."""
    to, source, count, *amount = operands
    size = int(str(count), 0)
    words = [fresh("b32") for _ in range(size // 4)]
    data, type_ = _vector(words), f"v{len(words)}.b32".removeprefix("v1.")
    load, store = f"ld.global.{type_} {data}, {_at(source)}", f"st.shared.{type_} {_at(to)}, {data}"
    if not amount:
        return [load, store]
    zeros = [f"mov.b32 {word}, 0" for word in words]
    if function.type_of(str(amount[0])) == "pred":
        return [*zeros, f"@!{amount[0]} {load}", store]
    none, whole, length, end, done = map(fresh, ("pred", "pred", "b64", "b64", "label"))
    return [
        *zeros,
        f"setp.eq.u32 {none}, {amount[0]}, 0",
        f"@{none} bra {done}",
        f"setp.ge.u32 {whole}, {amount[0]}, {size}",
        f"@{whole} {load}",
        f"@{whole} bra {done}",
        f"cvt.u64.u32 {length}, {amount[0]}",
        f"add.s64 {end}, {_address(source).base}, {length}",
        f"ld.global.u8 {words[0]}, {_at(source)}",
        f"ld.global.u8 {words[0]}, [{end}+{_address(source).offset - 1}]",
        f"unknown.b32 {data}",
        f"label {done}",
        store,
    ]


def _matrix(loads: bool, words: str, operands: list[Operand], fresh: Fresh, target: int) -> list[str]:
    """Each of the first 8, 16 or 32 lanes has the address of one row of 16 bytes.

    On sm_75 the PTX ISA requires a valid address in the other lanes too.
    """
    fragments, address = operands if loads else operands[::-1]
    row, has_row = _vector([fresh("b32") for _ in range(4)]), fresh("pred")
    space, turned = (".shared" if ".shared" in words else ""), (".trans" if ".trans" in words else "")
    rows = 8 * len(fragments) if isinstance(fragments, list) else 8
    test, guard = [], ""
    if rows < 32 and target > 75:
        test, guard = [f"setp.lt.u32 {has_row}, %laneid, {rows}"], f"@{has_row} "
    if loads:
        load = f"{guard}ld{space}.v4.b32 {row}, {_at(address)}"
        return [*test, load, f"exchange.rows{turned} {_vector(fragments)}, {row}"]
    store = f"{guard}st{space}.v4.b32 {_at(address)}, {row}"
    return [*test, f"exchange.fragments{turned} {row}, {_vector(fragments)}", store]


def _atomics(opcode: str, operands: list[Operand]) -> list[str]:
    """An atomic on a vector is one on each element."""
    *results, address, values = operands[: 2 + opcode.startswith("atom")]
    size = 2 if re.search(r"f16(?!x2)", opcode) else 4
    return [
        f"{opcode} {''.join(f'{old[k]}, ' for old in results)}{_at(address, k * size)}, {value}"
        for k, value in enumerate(values)
    ]
