"""Does a linker's work on clang's LLVM IR, and turns host code into what the simulator can run.

The simulator inlines every call, and answers those that have no body. So launches, throws and calls through
pointers all become plain calls here.
"""

import re
from collections.abc import Iterator

from wrapcheck.frontend.sides import closure
from wrapcheck.ir.symbols import STUB

_SYMBOL = r'@(?:[\w.$]+|"[^"]*")'
_DEFINITION = re.compile(rf"^define [^@\n]*({_SYMBOL})\(.*\n(?:.*\n)*?}}\n|^({_SYMBOL}) = .*\n", re.MULTILINE)
_VARIABLE = re.compile(
    r"\S+ = [\w ]*?(?:global|constant) (?P<value>.*?)(?P<rest>(?:, align \d+)?(?:, !dbg !\d+)*)\n"
)
_ARGUMENT = re.compile(r"@cudaSetupArgument\(ptr (%\d+), i64 (\d+), i64 (\d+)\)")
_THROW = re.compile(r"^  %\d+ = call ptr @__cxa_allocate_exception\(.*?((?:, !dbg !\d+)?)$", re.MULTILINE)
_INDIRECT = re.compile(
    r"^(  (?:%\d+ = )?call )([^@%(\n]*(?:\(\d+\)[^@%(\n]*)?) (%\d+)\((.*)\)(.*)$", re.MULTILINE
)
_BY_VALUE = re.compile(r' byval\((%(?:[\w.$-]+|"[^"]*"))\)')
_TYPE = re.compile(r"(?:^|, )(ptr|i\d+|float|double)\b")
_BLOCK = re.compile(
    r"call void @llvm\.mem(cpy|move|set)\.[\w.]+\((ptr [^,]*), ([^,]*), (i64 (\S+)), i1 false\)"
)
_INLINED = "alwaysinline"
_UNROLLED_BYTES = 128  # a longer copy becomes a loop in the back end
_DECLARATIONS = {
    "wrapcheck_arguments": "ptr @wrapcheck_arguments()",
    "wrapcheck_launch": "void @wrapcheck_launch(ptr)",
    "wrapcheck_stop": "void @wrapcheck_stop(ptr)",
    "wrapcheck_cannot": "void @wrapcheck_cannot(ptr)",
    "wrapcheck_move": "void @wrapcheck_move(ptr, ptr, i64)",
    "wrapcheck_set": "void @wrapcheck_set(ptr, i8, i64)",
    "llvm.memcpy.p0.p0.i64": "void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)",
}


class Module:
    """The functions and variables of some IR, by their symbols, and all else that it has."""

    def __init__(self, ir: str) -> None:
        code, mark, metadata = re.sub(
            r"^\$.*\n|,? comdat(\([^)]*\))?(?=[ ,\n])", "", ir, flags=re.M
        ).partition("\n!")
        # What the source only names, as in `using ::sqrt`, would fill the debug information.
        self.metadata = mark + re.sub(r", (imports|enums|retainedTypes): !\d+", "", metadata)
        self.definitions = {found[1] or found[2]: found[0] for found in _DEFINITION.finditer(code)}
        self.rest = _DEFINITION.sub("", code)

    def pointee(self, variable: str) -> str:
        """The symbol that a variable is initialised with."""
        return str(re.findall(_SYMBOL, self.definitions[f"@{variable}"])[1])

    def declaration(self, function: str) -> list[tuple[str, str, int]]:
        """The name, the file and the line of a function, and then of each of its parameters."""
        own = re.findall(r"!dbg (!\d+) \{", self.definitions[function])[0]
        nodes = dict(re.findall(r"^(!\d+) = (.*)", self.metadata, re.MULTILINE))
        parameters = (node for node in nodes.values() if re.search(rf"arg: \d+, scope: {own},", node))
        found = []
        for node in (nodes[own], *sorted(parameters, key=lambda node: int(_field(node, "arg")))):
            file = _field(nodes[_field(node, "file")], "filename")
            found.append((_field(node, "name"), file, int(_field(node, "line"))))
        return found

    def kernels(self) -> list[str]:
        return [
            name[1:] for name, text in self.definitions.items() if re.match("define [^@]*ptx_kernel", text)
        ]

    def used_by(self, *roots: str) -> set[str]:
        uses = {name: set(re.findall(_SYMBOL, text)) for name, text in self.definitions.items()}
        return closure(roots, uses) & uses.keys()

    def text(self, *roots: str) -> str:
        """With nothing but these symbols and what they use."""
        used = self.used_by(*roots)
        kept = (text for name, text in self.definitions.items() if name in used)
        return "".join([self.rest, "\n", *kept, self.metadata])


def _field(node: str, name: str) -> str:
    """Of a node of metadata. In a string, LLVM writes each unusual byte as two hexadecimal digits."""
    found = re.search(rf'[( ]{name}: (?:"([^"]*)"|([^,)]*))', node)
    text = (found[1] or found[2] or "") if found else ""
    return re.sub(rb"\\([0-9A-F]{2})", lambda byte: bytes([int(byte[1], 16)]), text.encode()).decode(
        errors="replace"
    )


def host_program(module: Module, entry: str) -> str:
    """The IR of `entry` and of all that it needs."""
    definitions = module.definitions
    for name, text in definitions.items():
        if text.startswith("define"):
            text = _as_launch(name, text) if STUB in name else _with_stops(text)
            definitions[name] = re.sub(
                r"^  %\d+ = call i32 @__cxa_atexit\(.*\n", "", text, flags=re.MULTILINE
            )
    definitions["@wrapcheck_thrown"] = _string("@wrapcheck_thrown", "it throws an exception")
    definitions["@wrapcheck_unknown"] = _string("@wrapcheck_unknown", "a call through a pointer")
    line = re.findall(r", !dbg !\d+", definitions[entry])[0]  # LLVM requires one on each call
    initialisers = _initialisers(module, entry)
    calls = "".join(_stores_of_addresses(module, module.used_by(entry, *initialisers)))
    calls += "".join(f"  call void {initialiser}(){line}\n" for initialiser in initialisers)
    definitions[entry] = re.sub(
        r"\n(?:  %\d+ = alloca .*\n)*", lambda top: top[0] + calls, definitions[entry], count=1
    )
    used = module.used_by(entry)
    _resolve_pointers(module, used)
    for name, text in definitions.items():
        definitions[name] = _by_address(text, definitions, keeps_own=name == entry)
    missing = (f"declare {one}\n" for name, one in _DECLARATIONS.items() if f"@{name}(" not in module.rest)
    module.rest += "\n" + "".join(missing)
    return module.text(entry)


def with_block_calls(ir: str) -> str:
    """The back end would copy a block in words of its own choice, which loses the exact values in it."""

    def call(match: re.Match[str]) -> str:
        action, to, source, count, size = match.groups()
        is_constant = action == "set" or "@" in source
        if is_constant and size.isdigit() and int(size) <= _UNROLLED_BYTES:
            return match[0]
        return f"call void @wrapcheck_{'set' if action == 'set' else 'move'}({to}, {source}, {count})"

    return _BLOCK.sub(call, ir)


def _string(name: str, text: str) -> str:
    return f'{name} = private constant [{len(text) + 1} x i8] c"{text}\\00"\n'


def _as_launch(name: str, stub: str) -> str:
    """A stub that stores its arguments as they are. It is inlined, so they belong to the launch's line."""
    parameters = stub[stub.index(f"{name}(") + len(name) : stub.index(") #") + 1]
    structs = {
        value: struct for struct, value in re.findall(rf"{_BY_VALUE.pattern} align \d+ (%\d+)", parameters)
    }
    lines = [
        *re.findall(r"^  (%\d+ = zext i1 %\d+ to i8)", stub, re.MULTILINE),
        "%buffer = call ptr @wrapcheck_arguments()",
    ]
    for k, (slot, size, offset) in enumerate(_ARGUMENT.findall(stub)):
        lines.append(f"%place{k} = getelementptr i8, ptr %buffer, i64 {offset}")
        if slot in structs:
            lines.append(f"%struct{k} = getelementptr {structs[slot]}, ptr %place{k}, i64 0")
            pointers = f"ptr align 1 %struct{k}, ptr align 1 {slot}"
            lines.append(f"call void @llvm.memcpy.p0.p0.i64({pointers}, i64 {size}, i1 false)")
        else:
            (value,) = re.findall(rf"^  store (\S+ %\d+), ptr {slot},", stub, re.MULTILINE)
            lines.append(f"store {value}, ptr %place{k}")
    lines += [f"call void @wrapcheck_launch(ptr {name})", "ret void"]
    return (
        f"define void {name}{parameters} {_INLINED} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
    )


def _with_stops(function: str) -> str:
    """A throw ends the run before its exception is made. The nearest string serves as its message."""
    blocks = function.split("\n\n")
    for k, block in enumerate(blocks):
        if throw := _THROW.search(block):
            before, after = block[: throw.start()], block[throw.start() :]
            strings = [
                *re.findall(r"@\.str[\d.]*", after),
                *re.findall(r"@\.str[\d.]*", before),
                "@wrapcheck_thrown",
            ]
            if "@__cxa_throw(" in after:
                after = after[after.index("  unreachable") :]
            blocks[k] = f"{before}  call void @wrapcheck_stop(ptr {strings[0]}){throw[1]}\n{after}"
    return "\n\n".join(blocks)


def _stores_of_addresses(module: Module, used: set[str]) -> Iterator[str]:
    """A variable whose first value holds an address starts as zeros, and is given that value by a store."""

    def or_null(pointer: re.Match[str]) -> str:
        return pointer[0] if f"{pointer[1]}(" not in module.rest else "ptr null"

    for name in sorted(used):
        variable = _VARIABLE.fullmatch(module.definitions[name])
        if variable and re.search(_SYMBOL, re.sub(r'c"[^"]*"', "", variable["value"])):
            value, rest = variable["value"], variable["rest"]
            module.definitions[name] = f"{name} = internal global {_type_of(value)} zeroinitializer{rest}\n"
            # A table of virtual functions may name some that have no body. A call of one then fails.
            value = re.sub(rf"ptr ({_SYMBOL})(?= ?[,}}\]])", or_null, value)
            yield f"  store {value}, ptr {name}\n"


def _type_of(constant: str) -> str:
    """It is all that comes before the first space outside brackets and quotes."""
    depth = 0
    for token in re.finditer(r'"[^"]*"|.', constant):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if token[0] == " " and not depth:
            return constant[: token.start()]
    return constant


def _initialisers(module: Module, entry: str) -> list[str]:
    """In their order, those that set a variable which the launcher uses, or which another of them does."""
    definitions = module.definitions
    every = [name for name in definitions if name.startswith("@__cxx_global_var_init")]
    chosen: list[str] = []
    while every:
        used = {
            name
            for name in module.used_by(entry, *chosen)
            if re.match(r"\S+ = [^@]*\bglobal\b", definitions[name])
        }
        more = [name for name in every if name not in chosen and used & module.used_by(name)]
        if not more:
            break
        chosen += more
    return [name for name in every if name in chosen]


def _resolve_pointers(module: Module, used: set[str]) -> None:
    """Makes each call through a pointer choose among the functions of its type whose addresses are taken."""
    definitions = module.definitions
    code = "".join(definitions[name] for name in sorted(used))
    taken = set(re.findall(rf"(?<!@wrapcheck_launch\(ptr )({_SYMBOL})(?![\w.$(])", code))
    heads = {name: definitions[name].partition("\n")[0] for name in sorted(taken & used)}

    def through(call: re.Match[str]) -> str:
        start, result, pointer, arguments, rest = call.groups()
        result, types = result.split()[-1], _TYPE.findall(re.sub(r'"[^"]*"', "", arguments))
        fitting = [
            name
            for name, head in heads.items()
            if f" {result} {name}(" in head
            and _TYPE.findall(re.sub(r'"[^"]*"', "", head.partition(f"{name}(")[2])) == types
        ]
        name = f"@wrapcheck_through_{'_'.join([result, *types])}"
        definitions[name] = _chooser(name, result, types, fitting)
        return f"{start}{result} {name}({', '.join(filter(None, [f'ptr {pointer}', arguments]))}){rest}"

    for name in sorted(used):
        definitions[name] = _INDIRECT.sub(through, definitions[name])


def _chooser(name: str, result: str, types: list[str], functions: list[str]) -> str:
    arguments = [f"{type_} %argument{k}" for k, type_ in enumerate(types)]
    lines = [f"define {result} {name}({', '.join(['ptr %function', *arguments])}) {_INLINED} {{"]
    for k, function in enumerate(functions):
        kept, returned = ("", "void") if result == "void" else (f"%result{k} = ", f"{result} %result{k}")
        lines += [
            f"  %is{k} = icmp eq ptr %function, {function}",
            f"  br i1 %is{k}, label %call{k}, label %next{k}",
            f"call{k}:\n  {kept}call {result} {function}({', '.join(arguments)})\n  ret {returned}",
            f"next{k}:",
        ]
    return "\n".join(
        [*lines, "  call void @wrapcheck_cannot(ptr @wrapcheck_unknown)", "  unreachable", "}\n"]
    )


def _by_address(function: str, definitions: dict[str, str], keeps_own: bool) -> str:
    """A caller has already made the copy of an object that it passes by value.

    The back end would copy it again, bit by bit, which breaks an object that points into itself.
    """

    def line(match: re.Match[str]) -> str:
        callee = re.search(_SYMBOL, match[0])
        is_own = match[0].startswith("define")
        if not callee or callee[0] not in definitions or (is_own and keeps_own):
            return match[0]
        return _BY_VALUE.sub("", match[0])

    return (
        re.sub(r"^.* byval\(.*$", line, function, flags=re.MULTILINE) if " byval(" in function else function
    )
