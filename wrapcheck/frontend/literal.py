"""Rewrites clang's LLVM IR so that its PTX says just what the source does.

Even at -O0 the back end merges and narrows integer instructions, keeps every variable in memory, and drops
the mark on signed arithmetic. It leaves inline assembly alone, so that is what these become. Nothing here
optimizes, so nothing can take advantage of an overflow.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

# For each scalar type: its bits, and the letter for its kind of register in inline assembly.
_SCALARS = {
    "i8": (8, "h"),
    "i16": (16, "h"),
    "i32": (32, "r"),
    "i64": (64, "l"),
    "ptr": (64, "l"),
    "float": (32, "f"),
    "double": (64, "d"),
}
_OPCODES = {
    **{"add": "add.s", "sub": "sub.s", "mul": "mul.lo.s"},
    **{"sdiv": "div.s", "udiv": "div.u", "srem": "rem.s", "urem": "rem.u"},
    **{"shl": "shl.b", "ashr": "shr.s", "lshr": "shr.u", "and": "and.b", "or": "or.b", "xor": "xor.b"},
}
_NAME = r'%(?:[\w.$-]+|"[^"]*")'
_VALUE = rf"{_NAME}|-?\d+"
_WORD = "i16|i32|i64"
_REST = r"((?:, !dbg !\d+)?)(?:, !.*)?$"  # its line; other metadata is dropped
_FUNCTION = re.compile(r"^(define [^\n]*\n)(.*?)^}", re.MULTILINE | re.DOTALL)
_SLOT = re.compile(rf"^  ({_NAME}) = alloca ({'|'.join(_SCALARS)}), align \d+$", re.MULTILINE)
_LOAD = re.compile(rf"^  ({_NAME}) = load (\w+), ptr ({_NAME}), align \d+{_REST}", re.MULTILINE)
_STORE = re.compile(rf"^  store (\w+) (.*), ptr ({_NAME}), align \d+{_REST}", re.MULTILINE)
_DECLARE = re.compile(rf"#dbg_declare\(ptr ({_NAME}), (!\d+), [^\n]*, (!\d+)\)")
_VARIABLE = re.compile(r'^(!\d+)( = !DILocalVariable\(name: "[^"]*)', re.MULTILINE)
_ARITHMETIC = re.compile(
    rf"= ({'|'.join(_OPCODES)}) ([a-z ]*?)({_WORD}) ({_VALUE}), ({_VALUE}){_REST}", re.MULTILINE
)
_CAST = re.compile(rf"= (trunc|sext|zext) [a-z ]*?({_WORD}) ({_NAME}) to (i8|{_WORD}){_REST}", re.MULTILINE)
_COMPARISON = re.compile(rf"= icmp ([su]?)(\w\w) ({_WORD}) ({_VALUE}), ({_VALUE}){_REST}", re.MULTILINE)
_STRUCT = re.compile(rf"^({_NAME}) = type {{ (.*) }}$", re.MULTILINE)
_POINTEE = re.compile(
    rf"({_NAME}) = (?:alloca|getelementptr[a-z ]*) ({_NAME}), (?:align|ptr \S+, i64 \S+(?:, !|$))"
)
_POINTER = rf"ptr align (\d+) ({_NAME})"
_COPY = re.compile(
    rf"^  call void @llvm\.memcpy\.p0\.p0\.i64\({_POINTER}, {_POINTER}, i64 (\d+), i1 false\){_REST}",
    re.MULTILINE,
)
_BY_VALUE = re.compile(rf" byval\(({_NAME})\)")
_STRUCT_PARAMETER = re.compile(rf"{_BY_VALUE.pattern} align (\d+) (%\d+)")
_CALL = re.compile(r"call [^@\n]*@([\w$]+)\(.*")
_MAX_FIELDS = 1024  # a larger struct is copied as the back end likes


def rewrite(ir: str) -> str:
    """A variable that is given a register has it added to its name, after a space: see `ir/dwarf.py`."""
    structs, numbers = dict(_STRUCT.findall(ir)), itertools.count()
    homes: dict[str, str] = {}
    called = set(_CALL.findall(ir)) & {_symbol(head) for head, _ in _FUNCTION.findall(ir)}

    def function(match: re.Match[str]) -> str:
        head, body = _copy_parameters(match[1], match[2], structs, _symbol(match[1]) in called)
        body = _CALL.sub(lambda call: _BY_VALUE.sub("", call[0]) if call[1] in called else call[0], body)
        body, registers = _promote(head, _copy_fields(body, structs, numbers), numbers)
        for slot, variable, _ in _DECLARE.findall(body):
            if slot in registers:
                homes[variable] = f"{homes.get(variable, '')} {registers[slot]}"
        body = _COMPARISON.sub(_comparison, _CAST.sub(_cast, _ARITHMETIC.sub(_arithmetic, body)))
        return f"{head}{body}}}"

    ir = _FUNCTION.sub(function, ir)
    return _VARIABLE.sub(lambda match: match[0] + homes.get(match[1], ""), ir)


def _symbol(head: str) -> str:
    return head.partition("@")[2].partition("(")[0]


def _copy_parameters(head: str, body: str, structs: dict[str, str], called: bool) -> tuple[str, str]:
    """Makes a function copy each struct that it takes by value, field by field.

    The back end would copy it in whole words, which loses the fields' exact values. A function that is
    `called` then takes the struct's address. A kernel or a launcher still takes the struct itself.
    """
    for struct, align, parameter in _STRUCT_PARAMETER.findall(head):
        own = f"%own{parameter[1:]}"
        if fields := _fields(struct, structs):
            copy = _field_by_field(own, struct, fields, own, parameter, "") + "\n"
        elif not called:
            continue
        else:
            size = f"ptrtoint (ptr getelementptr ({struct}, ptr null, i64 1) to i64)"
            pointers = f"ptr align {align} {own}, ptr align {align} {parameter}"
            copy = f"  call void @llvm.memcpy.p0.p0.i64({pointers}, i64 {size}, i1 false)\n"
        body = f"  {own} = alloca {struct}, align {align}\n{copy}" + re.sub(rf"{parameter}\b", own, body)
    return _BY_VALUE.sub("", head) if called else head, body


def _promote(head: str, body: str, numbers: Iterator[int]) -> tuple[str, dict[str, str]]:
    """Gives a register to each scalar whose address is never taken. Loops over those can be skipped."""
    types, mentions = dict(_SLOT.findall(body)), Counter(re.findall(_NAME, body))
    declared = {slot: line for slot, _, line in _DECLARE.findall(body)}
    plain = Counter(declared.keys())
    symbol, parameters = re.search(r"@(\w+)\(", head), re.findall(r" (%\d+)[,)]", head)
    plain.update(slot for _, type_, slot, _ in _LOAD.findall(body) if types.get(slot) == type_)
    plain.update(slot for type_, _, slot, _ in _STORE.findall(body) if types.get(slot) == type_)
    registers = {slot: f"%v{next(numbers)}" for slot in types if mentions[slot] == plain[slot] + 1}

    def width(type_: str) -> int:
        return max(_SCALARS[type_][0], 16)

    def load(match: re.Match[str]) -> str:
        target, type_, slot, rest = match.groups()
        if slot not in registers:
            return match[0]
        move, letter = f"mov.b{width(type_)} $0, {registers[slot]};", _SCALARS[type_][1]
        return f'  {target} = call {type_} asm sideeffect "{move}", "={letter}"(){rest}'

    def store(match: re.Match[str]) -> str:
        type_, value, slot, rest = match.groups()
        if slot not in registers:
            return match[0]
        if value in parameters and slot in declared:  # the stepper shows a parameter on its own line
            rest = f", !dbg {declared[slot]}"
            if symbol and width(type_) > 16:
                read = f"ld.param.b{width(type_)} {registers[slot]}, [{symbol[1]}_param_{value[1:]}];"
                return f'  call void asm sideeffect "{read}", ""(){rest}'
        move, letter = f"mov.b{width(type_)} {registers[slot]}, $0;", _SCALARS[type_][1]
        return f'  call void asm sideeffect "{move}", "{letter}"({type_} {value}){rest}'

    def declare(match: re.Match[str]) -> str:
        slot, type_ = match.groups()
        if slot not in registers:
            return match[0]
        register = f".reg .b{width(type_)} {registers[slot]};"
        # One byte is left in the frame, for the debug information to describe.
        return f'  {slot} = alloca i8, align 1\n  call void asm sideeffect "{register}", ""()'

    return _SLOT.sub(declare, _STORE.sub(store, _LOAD.sub(load, body))), registers


def _arithmetic(match: re.Match[str]) -> str:
    """`.nsw` is our own modifier, named as in LLVM: the source's type is signed, so it must not wrap."""
    name, flags, type_, *operands, rest = match.groups()
    opcode = _OPCODES[name]
    if (name, operands[0]) == ("sub", "0"):
        opcode, operands = "neg.s", operands[1:]
    elif (name, operands[1]) == ("xor", "-1"):
        opcode, operands = "not.b", operands[:1]
    if "nsw" in flags:
        opcode = opcode.replace(".s", ".nsw.s")
    opcode += type_[1:]
    if name in ("shl", "ashr", "lshr") and type_ != "i32" and operands[1][0] == "%":
        shift = f"{{ .reg .b32 count; cvt.u32.u{type_[1:]} count, $2; {opcode} $0, $1, count; }}"
        return _assembly(shift, type_, type_, operands, rest)
    named = [operand for operand in operands if operand[0] == "%"]
    spelled = [f"${named.index(operand) + 1}" if operand in named else operand for operand in operands]
    return _assembly(f"{opcode} $0, {', '.join(spelled)};", type_, type_, named, rest)


def _comparison(match: re.Match[str]) -> str:
    """The back end would turn `x < 0` into a shift, which is no sink."""
    sign, relation, type_, *operands, rest = match.groups()
    named = [operand for operand in operands if operand[0] == "%"]
    spelled = [f"${named.index(operand) + 1}" if operand in named else operand for operand in operands]
    code = f"setp.{relation}.{sign or 's'}{type_[1:]} $0, {', '.join(spelled)};"
    return _assembly(code, "i1", type_, named, rest)


def _cast(match: re.Match[str]) -> str:
    name, source, value, result, rest = match.groups()
    sign = "s" if name == "sext" else "u"
    return _assembly(f"cvt.{sign}{result[1:]}.{sign}{source[1:]} $0, $1;", result, source, [value], rest)


def _assembly(code: str, result: str, source: str, operands: list[str], rest: str) -> str:
    letters = ",".join(
        ["=b" if result == "i1" else f"={_SCALARS[result][1]}", *(_SCALARS[source][1] for _ in operands)]
    )
    arguments = ", ".join(f"{source} {operand}" for operand in operands)
    return f'= call {result} asm sideeffect "{code}", "{letters}"({arguments}){rest}'


def _copy_fields(body: str, structs: dict[str, str], numbers: Iterator[int]) -> str:
    """Copies a struct as NVRTC does: field by field, or as one vector if it is aligned to its size.

    The back end would copy in 8-byte words, which loses the fields' exact values, and lets a misaligned
    float4 pass.
    """
    pointees = {match[1]: match[2] for line in body.splitlines() if (match := _POINTEE.search(line))}

    def copy(match: re.Match[str]) -> str:
        to_align, to, from_align, source, size, rest = match.groups()
        is_vector = size in (to_align, from_align) and size in ("2", "4", "8", "16")
        type_ = f"<{int(size) // 4} x i32>" if is_vector and int(size) > 4 else None
        value = f"%copy{next(numbers)}"
        for struct in filter(None, (pointees.get(to), pointees.get(source))):
            fields = _fields(struct, structs)
            scalars = list(fields.values()) if fields else []
            if fields and _size(scalars) == int(size):
                if not (is_vector and len(set(scalars)) == 1 and len(scalars) > 1):
                    return _field_by_field(value, struct, fields, to, source, rest)
                type_ = f"<{len(scalars)} x {scalars[0]}>"
        if type_ is None:
            return match[0]
        return (
            f"  {value} = load {type_}, ptr {source}, align {from_align}{rest}\n"
            f"  store {type_} {value}, ptr {to}, align {to_align}{rest}"
        )

    return _COPY.sub(copy, body)


def _field_by_field(name: str, struct: str, fields: dict[str, str], to: str, source: str, rest: str) -> str:
    lines = []
    for k, (path, scalar) in enumerate(fields.items()):
        lines += [
            f"  {name}.from{k} = getelementptr {struct}, ptr {source}, i32 0{path}",
            f"  {name}.to{k} = getelementptr {struct}, ptr {to}, i32 0{path}",
            f"  {name}.value{k} = load {scalar}, ptr {name}.from{k}{rest}",
            f"  store {scalar} {name}.value{k}, ptr {name}.to{k}{rest}",
        ]
    return "\n".join(lines)


def _fields(type_: str, structs: dict[str, str]) -> dict[str, str] | None:
    """The scalars that a type is made of, by their indices. None if they may not cover it, as in a union."""
    if type_ in _SCALARS:
        return {"": type_}
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", type_):
        members = [array[2]] * min(int(array[1]), _MAX_FIELDS + 1)
    elif type_ in structs and not type_.lstrip('%"').startswith("union"):
        members = re.findall(r'(?:"[^"]*"|[^,])+', structs[type_])
    else:
        return None
    parts = [_fields(member.strip(), structs) for member in members]
    fields = {f", i32 {k}{path}": own for k, part in enumerate(parts) for path, own in (part or {}).items()}
    return fields if all(parts) and len(fields) <= _MAX_FIELDS else None


def _size(fields: list[str]) -> int:
    end, sizes = 0, [_SCALARS[field][0] // 8 for field in fields]
    for size in sizes:
        end += -end % size + size
    return end + -end % max(sizes)
