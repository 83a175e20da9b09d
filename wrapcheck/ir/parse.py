"""Reads the text of PTX into functions, variables and debug sections."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import NamedTuple

from wrapcheck.ir.facts import SourceFacts
from wrapcheck.model.errors import LabkitError


class Address(NamedTuple):
    base: str
    offset: int


Operand = str | Address | list[str]  # a name or a literal, [base+offset], or {a, b} and (a, b)
Position = tuple[str, int]  # file and line
LIBRARY_COLUMN = 32_000  # our build of a Triton kernel gives it to inlined code that wraps on purpose


@dataclass
class Statement:
    opcode: str  # "label" for a label, whose name is the only operand
    operands: list[Operand]
    guard: str | None  # "%p1" or "!%p1"
    position: Position | None  # the user's line: None in code that is all library
    ptx_line: int
    library: bool = False


@dataclass(frozen=True)
class Declaration:
    space: str  # param, local, shared, global or const
    name: str
    type: str
    size: int  # bytes; 0 for dynamic shared memory
    align: int
    initial: str | None = None
    extern: bool = False

    @property
    def from_host(self) -> bool:
        """Whether only the host, or another file, can say what it holds."""
        return self.initial is None and (self.space == "const" or (self.space == "global" and self.extern))


@dataclass
class Function:
    name: str
    results: list[Declaration]
    parameters: list[Declaration]
    body: list[Statement] = field(default_factory=list)
    registers: dict[str, str] = field(default_factory=dict)  # name, or prefix of numbered names, to type
    variables: dict[str, Declaration] = field(default_factory=dict)
    tables: dict[str, list[str]] = field(default_factory=dict)  # a switch's targets
    max_threads: int | None = None  # __launch_bounds__
    required_block: tuple[int, int, int] | None = None  # .reqntid
    has_lines: bool = False

    def type_of(self, register: str) -> str | None:
        return self.registers.get(register) or self.registers.get(register.rstrip("0123456789") + "<")


@dataclass(eq=False)
class Module:
    functions: dict[str, Callable[[], Function]]  # each is read when it is first asked for
    variables: dict[str, Declaration]
    files: dict[int, str]  # only the user's own
    sections: dict[str, str]
    from_triton: bool
    target: int  # such as 75
    facts: SourceFacts
    lines: set[Position]  # those of the user's that have code, if `facts` has need of them


_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_SECTION = re.compile(r"\.section\s+(\.\w+)\s*\{([^}]*)\}")
_LIBRARY_FILE = re.compile(
    r"^<|^(\w:)?[/\\].*(cuda|nvidia|targets|cccl)[^/\\]*[/\\]+(.*[/\\])?include[/\\]"
    r"|^/usr/(?!.*\.py$)|/triton/language/",
    re.I,
)
# These wrap on purpose: cuRAND's generators, and libc++'s strings and hashes.
_WRAPPING_FILE = re.compile(
    r"[</\\]curand\w*\.h>?$"
    r"|^<clang.*include[/\\]+(string|string_view|__string[/\\].*|__hash_table|__functional[/\\]+hash\.h)$"
)
_BRACE = re.compile(r"[{}]")
_TRITON = re.compile(r'^\s*\.file.*\.py"|^// Triton|^\.extern.* global_smem\[', re.MULTILINE)
_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_HEADER = re.compile(r"\.(?:entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?([^{;]*)([{;])")
_DECLARATION = re.compile(
    r"(\.extern\s+)?\.(param|local|shared|global|const)\b((?:\s*\.\w+(?:\([^)]*\))?(?:\s+\d+)?)*)\s+([\w$%]+)"
    r"((?:\[\d*\])*)(?:\s*=\s*([^;]*))?"
)
_TOKEN = re.compile(r"\s*(?:\.loc\s+([^\n]*)|([{}])|([\w$]+)\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(?:@(!?[\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\[([^\]]*)\]|[{(]([^})]*)[})]|([^,\s][^,]*)")
_NAME = re.compile(r"(?<![\w$%.])[A-Za-z_$%][\w$]*")


@lru_cache(maxsize=2)  # both builds of a file, whose kernels may be checked in turn
def parse(text: str) -> Module:
    if not re.search(r"\.address_size\s+64", text):
        raise LabkitError("this is not 64-bit PTX: it has no `.address_size 64` line")
    start = text.find(".section")
    code, debug = (text, "") if start < 0 else (text[:start], text[start:])
    if from_triton := bool(_TRITON.search(text)):  # LLVM counts the lines of inline assembly as the source's
        code = _ASSEMBLY.sub(lambda assembly: re.sub(r"\.loc\s.*", "", assembly[0]), code)
    code = _COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n"), code)
    listed = re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', text)
    files = {int(number): file_name(name) for number, name in listed if not _LIBRARY_FILE.search(name)}
    sections: dict[str, str] = {}
    for name, content in _SECTION.findall(debug):
        sections[name] = sections.get(name, "") + content
    wrapping = {int(number) for number, name in listed if _WRAPPING_FILE.search(name)} - files.keys()
    target, facts = re.search(r"\.target\s+sm_(\d+)", code), SourceFacts.read(text)
    located = re.findall(r"\.loc\s+(\d+)\s+(\d+)", code) if facts.folded else []
    lines = {(files.get(int(number), ""), int(line)) for number, line in located}
    module = Module({}, {}, files, sections, from_triton, int(target[1]) if target else 0, facts, lines)
    at, line = 0, 1
    while header := _HEADER.search(code, at):
        module.variables |= {d.name: d for d in _declarations(code[at : header.start()])}
        line, at = line + code.count("\n", at, header.end()), header.end()
        if header[5] == "{":
            module.functions[header[2]] = cache(partial(_function, header, line, files, wrapping))
            at = _end_of_body(header)
            line += code.count("\n", header.end(), at)
    module.variables |= {d.name: d for d in _declarations(code[at:])}
    return module


def _end_of_body(header: re.Match[str]) -> int:
    depth = 1
    for brace in _BRACE.finditer(header.string, header.end()):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    raise LabkitError(f"the PTX ends inside {header[2]}")


def _function(header: re.Match[str], line: int, files: dict[int, str], wrapping: set[int]) -> Function:
    function = Function(header[2], _declarations(header[1] or ""), _declarations(header[3] or ""))
    if most := _block("maxntid", header[4]):
        function.max_threads = math.prod(most)
    function.required_block = _block("reqntid", header[4])
    _read_body(header.string, header.end(), line, function, files, wrapping)
    return function


def _block(directive: str, head: str) -> tuple[int, int, int] | None:
    sizes = re.search(rf"\.{directive}\s+(\d+)(?:,\s*(\d+))?(?:,\s*(\d+))?", head)
    return (int(sizes[1]), int(sizes[2] or 1), int(sizes[3] or 1)) if sizes else None


def statement_of(text: str, position: Position | None, line: int, library: bool = False) -> Statement | None:
    parts = _INSTRUCTION.match(text)
    return Statement(parts[2], _operands(parts[3]), parts[1], position, line, library) if parts else None


def file_name(quoted: str) -> str:
    """What stands between the quotes of a `.file`: a C string, with each byte outside ASCII in octal."""
    escapes = re.compile(rb"\\([0-3][0-7][0-7]|\\)")
    return escapes.sub(lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 8)]), quoted.encode()).decode(
        errors="replace"
    )


def _declarations(text: str) -> list[Declaration]:
    found = []
    for extern, space, qualifiers, name, dimensions, initial in _DECLARATION.findall(text):
        type_ = re.search(r"\.([busf])(\d+)\b", qualifiers)
        if not type_:  # a texture, say: an instruction that names it will be refused
            continue
        size = element = int(type_[2]) // 8
        for count in re.findall(r"\[(\d*)\]", dimensions):
            size *= int(count or 0)
        align = re.search(r"\.align\s+(\d+)", qualifiers)
        aligned = int(align[1]) if align and ".ptr" not in qualifiers else element
        found.append(
            Declaration(space, name, type_[1] + type_[2], size, aligned, initial or None, bool(extern))
        )
    return found


def _read_body(
    code: str, at: int, line: int, function: Function, files: dict[int, str], wrapping: set[int]
) -> None:
    """Reads to the closing brace. A name declared in inner braces gets a suffix, so that scopes vanish."""
    scopes: list[tuple[dict[str, str], int]] = [({}, 0)]  # renamings, and where in the body each began
    position: Position | None = None
    callers: dict[tuple[str, ...], Position | None] = {}
    counted, library = at, False
    while scopes:
        token = _TOKEN.match(code, at)
        if not token:
            raise LabkitError(f"the PTX ends inside {function.name}")
        at = token.end()
        line, counted = line + code.count("\n", counted, at), at
        location, brace, label, statement = token.groups()
        renames = scopes[-1][0]
        suffix = f"${scopes[-1][1]}_{len(scopes)}" if len(scopes) > 1 else ""
        if location is not None:
            function.has_lines = True
            numbers = re.findall(r"(?<![\w$+])\d+", location)
            library = numbers[2:3] == [str(LIBRARY_COLUMN)] or int(numbers[0]) in wrapping
            if int(numbers[0]) in files and numbers[1] != "0":
                position = files[int(numbers[0])], int(numbers[1])
            elif "inlined_at" in location:
                position = callers.get(tuple(numbers[-3:])) or position
            callers[tuple(numbers[:3])] = position
        elif brace == "{":
            scopes.append(({}, len(function.body)))
        elif brace == "}":
            _rename(function.body[scopes.pop()[1] :], renames)
        elif label:
            if suffix and not label.startswith("$L__"):
                renames[label] = label + suffix
            function.body.append(Statement("label", [label], None, position, line))
        elif statement.startswith("."):
            _declare(statement, function, renames, suffix)
        elif parsed := statement_of(statement, position, line, library):
            function.body.append(parsed)


def _declare(statement: str, function: Function, renames: dict[str, str], suffix: str) -> None:
    if registers := re.match(r"\.reg\s*\.(\w+)\s+(.*)", statement, re.DOTALL):
        for name in re.split(r"\s*,\s*", registers[2].strip()):
            if "<" in name:
                function.registers[name.partition("<")[0] + "<"] = registers[1]
            else:
                renames[name] = name + suffix
                function.registers[name + suffix] = registers[1]
    elif statement.startswith(".branchtargets"):
        function.tables[str(function.body.pop().operands[0])] = re.findall(r"[\w$]+", statement)[1:]
    else:
        for declared in _declarations(statement):
            renames[declared.name] = declared.name + suffix
            function.variables[declared.name + suffix] = declared


def _rename(statements: list[Statement], names: dict[str, str]) -> None:
    names = {old: new for old, new in names.items() if old != new}

    def renamed(text: str) -> str:
        return _NAME.sub(lambda name: names.get(name[0], name[0]), text)

    for statement in statements if names else ():
        statement.guard = statement.guard and renamed(statement.guard)
        for k, operand in enumerate(statement.operands):
            if isinstance(operand, Address):
                statement.operands[k] = Address(renamed(operand.base), operand.offset)
            else:
                many = isinstance(operand, list)
                statement.operands[k] = [renamed(n) for n in operand] if many else renamed(str(operand))


def _operands(text: str) -> list[Operand]:
    operands: list[Operand] = []
    for match in _OPERAND.finditer(text):
        address, group, plain = match.groups()
        if address is not None:
            parts = re.fullmatch(r"\s*([\w$%]+)\s*(?:\+\s*(-?\w+))?\s*", address)
            operands.append(Address(parts[1], int(parts[2] or "0", 0)) if parts else address)
        else:
            operands.append(plain.strip() if plain else re.findall(r"[^,\s]+", group))
    return operands
