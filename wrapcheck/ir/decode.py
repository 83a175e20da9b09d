"""Turns parsed PTX into a Program: inlines calls, lays out memory and decodes each instruction once."""

import itertools
import math
import re
import struct
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from wrapcheck.ir import arrays, flow, isa
from wrapcheck.ir.dwarf import Scope, SourceVariable, is_settable, read_layout, read_scope
from wrapcheck.ir.facts import Folded
from wrapcheck.ir.isa import Unsupported
from wrapcheck.ir.isa.base import raw
from wrapcheck.ir.lower import lower
from wrapcheck.ir.parse import (
    Address,
    Declaration,
    Function,
    Module,
    Position,
    Statement,
    parse,
    statement_of,
)
from wrapcheck.ir.program import FIRST_TENSOR_WINDOW, WINDOW_BITS, WINDOWS, Array, Instruction, Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Parameter
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import Site

MAX_INSTRUCTIONS = 200_000
MAX_CALL_DEPTH = 128
MAX_SYMBOL_BYTES = 2**27  # of all the __device__ and __constant__ variables in use
_SPACES = {"param", "local", "shared", "global", "const"}
_NO_EFFECT = {"membar", "fence", "prefetch", "prefetchu", "nanosleep"}  # lanes run one group at a time
_ACCESS_HINT = re.compile(
    r"nc|weak|volatile|relaxed|acquire|release|acq_rel|cta|gpu|sys|ca|cg|cs|lu|cv|wb|wt|noftz|v[248]|L[12]::\w+"
)
_THREAD_REGISTER = re.compile(r"%(n?tid|n?ctaid)\.[xyz]|%laneid|%warpid|%lanemask_\w\w|%dynamic_smem_size")
_SHORT_PRODUCTS = {"__mul24": "mul24.lo.s32", "__umul24": "mul24.lo.u32"}  # -G calls a function of shifts
_FRAME = ("%SP", "%SPL")  # the address of a function's local variables
_ANY_LOCAL = Array("local", 0, "local memory", None)
Piece = tuple[int, int]  # the offset and size of one store to a call's parameter


@dataclass
class _Call:
    """One inlined copy of a function."""

    function: Function
    scope: Scope
    suffix: str  # makes its registers and labels its own
    position: Position | None  # the caller's line, for code that has none
    callers: tuple[str, ...] = ()
    owner: str = ""  # the suffix of the nearest call that has the user's lines
    aliases: dict[str, str] = field(default_factory=dict)  # its parameters, as the caller names them


@lru_cache(maxsize=32)
def load(text: str, entry: str, file: str, debug: bool, host: bool = False) -> Program:
    """Decodes the kernel `entry`. Code with no source line is placed by its line in `file`, the PTX.

    With `host` it is a host function, whose calls to functions with no body are left to a runtime.
    """
    try:
        program = _Decoder(parse(text), file, host).decode(entry, debug)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, LabkitError):
            raise
        raise LabkitError(f"{file} does not read as PTX ({type(error).__name__}: {error})") from error
    program.typed = text.startswith("// clang ")
    return program


class _Decoder:
    def __init__(self, module: Module, file: str, host: bool) -> None:
        self.module, self.file, self.host = module, file, host
        self.code: list[Instruction] = []
        self.addresses: dict[tuple[str, str], int] = {}
        self.pieces: dict[str, list[Piece]] = {}
        self.position: Position = (file, 0)
        self.library = False
        self.count = 0
        self.roots: dict[str, set[Array]] = {}  # the registers and constants that point into an array

    def decode(self, entry: str, debug: bool) -> Program:
        function = self.module.functions[entry]()
        program = self.program = Program(debug, host=self.host, max_threads=function.max_threads)
        program.required_block = function.required_block
        program.triton = bool(function.required_block and self.module.from_triton)
        if program.triton:
            program.hidden = len([*itertools.takewhile(lambda p: p.size == 8, function.parameters[:-3:-1])])
        program.registers["carry"] = raw("pred")
        self.call = _Call(function, read_scope(self.module, entry), "", None)
        described = self.call.scope.parameters
        for k, declared in enumerate(function.parameters):
            if len(described) == len(function.parameters):
                v = described[k]
                site = Site(v.file or self.file, v.line, "narrowing", 8 * declared.size, v.name)
                parameter = Parameter(
                    v.name, declared.size, v.type, v.dtype, v.pointer, site, v.constant, v.layout
                )
            else:
                dtype = isa.dtype_of(declared.type) if declared.type[0] == "f" else None
                parameter = Parameter(f"parameter {k + 1}", declared.size, dtype=dtype)
            program.parameters.append(parameter)
            program.parameter_offsets.append(self.place(entry, declared))
        if launcher := self.module.facts.launcher:
            self.position = self.call.position = launcher[0][1:]
            pairs = zip(program.parameters, launcher[1:], strict=True)
            program.parameters = [_as_declared(parameter, *declared) for parameter, declared in pairs]
        self.position = next((s.position for s in function.body if s.position), self.position)
        self.emit("start", "start")  # so that even an empty kernel has a line
        self.call.aliases = {result.name: "result" for result in function.results}
        self.inline()
        if self.call.scope.returns and self.pieces.get("result"):
            self.emit("call", "return", sources=(self.piece("result", self.pieces["result"][0]),))
            program.returns = self.call.scope.returns
        self.emit("exit", "exit")
        program.sizes["shared"] += -program.sizes["shared"] % 16
        for size in (4, 8):  # dynamic shared memory follows all the static
            program.constants[f"dynamic shared:{size}"] = _literal(
                str(program.sizes["shared"]), f"b{8 * size}"
            )
            dynamic = Array("shared", program.sizes["shared"], "dynamic shared memory", None)
            self.roots[f"dynamic shared:{size}"] = {dynamic}
        flow.arrange(program, self.code)
        arrays.attach(program, self.roots)
        return program

    def inline(self) -> None:
        call = self.call
        for (symbol, offset), variable in call.scope.frame.items():
            if (declared := call.function.variables.get(symbol)) and declared.space == "local":
                self.program.frame[self.place(call.function.name, declared) + offset] = variable
        first = next((s.position for s in call.function.body if s.position), call.position)
        pending = [one for one in self.module.facts.folded if one.function in ("", call.function.name)]
        last = None
        for folded in pending:
            if folded.used not in self.module.lines and (folded.function or not call.callers):
                # With no function, it is a constant at file scope, which this kernel may not use.
                self.fold(folded if folded.function else replace(folded, evaluated=False))
        for statement in call.function.body:
            if statement.opcode != "label" and statement.position != last:
                last = statement.position
                for folded in (one for one in pending if one.used == last):
                    self.fold(folded)
            self.position = statement.position or first or (self.file, statement.ptx_line)
            self.library = statement.library
            self.guarded(statement)
        self.emit("label", "", labels=(f"return{call.suffix}",))

    def fold(self, folded: Folded) -> None:
        """An overflow among constants happens when a thread comes to the line that uses its result."""
        self.emit("folded", "constant", folded=folded)
        self.code[-1].file, self.code[-1].line, self.code[-1].library = folded.file, folded.line, False

    def guarded(self, statement: Statement) -> None:
        call = self.call
        if statement.opcode == "label":
            self.name_registers(call.scope.moves.get(str(statement.operands[0]), {}))
            self.emit("label", "", labels=(f"{statement.operands[0]}{call.suffix}",))
        elif statement.guard:
            run, skip = self.fresh("run"), self.fresh("skip")
            if direct := statement.opcode.startswith("bra"):
                run = f"{statement.operands[0]}{call.suffix}"
            order = (run, skip) if statement.guard[0] == "!" else (skip, run)
            self.emit("branch", "bra", sources=(self.register(statement.guard.lstrip("!")),), labels=order)
            if not direct:
                self.emit("label", "", labels=(run,))
                self.statement(statement)
            self.emit("label", "", labels=(skip,))
        else:
            self.statement(statement)

    def name_registers(self, variables: dict[str, SourceVariable]) -> None:
        """Names what the straight-line code before a label has put in these registers."""
        for register, variable in variables.items():
            for instruction in itertools.takewhile(lambda i: i.kind != "branch", reversed(self.code)):
                if instruction.targets[:1] == (register + self.call.suffix,):
                    instruction.variable = instruction.variable or variable
                    break

    def statement(self, statement: Statement) -> None:
        try:
            self.translate(statement.opcode, statement.operands)
        except Unsupported as error:
            self.emit("unsupported", f"{error} (line {self.position[1]} of {self.position[0]})")

    def translate(self, opcode: str, operands: list[Any]) -> None:
        name, *words = opcode.split(".")
        suffix = self.call.suffix
        if (
            lowered := lower(opcode, operands, self.call.function, self.temporary, self.module.target)
        ) is not None:
            for statement in filter(None, (statement_of(text, None, 0) for text in lowered)):
                self.guarded(statement)
        elif name in ("ld", "ldu", "st", "atom", "red"):
            self.access(opcode, operands[: len(operands) - ("cache_hint" in opcode)])
        elif name in ("unknown", "exchange"):
            targets, *sources = (tuple(self.source(one, "b32") for one in vector) for vector in operands)
            self.emit(name, opcode, targets, *sources)
        elif name == "mov":
            self.move(opcode, words[-1], *operands)
        elif name == "cvta" and words[-2] in _SPACES:
            base = WINDOWS.get(words[-2], 0) << WINDOW_BITS
            shift = str(-base if words[0] == "to" else base)
            self.translate(*(("add.s64", [*operands, shift]) if base else ("mov.u64", operands)))
        elif name == "isspacep" and words[0] in _SPACES - {"const"}:
            target, source = self.register(operands[0]), self.source(operands[1], "u64")
            self.emit("in_space", opcode, (target,), (source,), space=words[0])
        elif name in ("bra", "ret"):
            self.emit("branch", opcode, labels=(f"{operands[0] if operands else 'return'}{suffix}",))
        elif name == "brx":
            labels = tuple(label + suffix for label in self.call.function.tables[operands[1]])
            self.emit("branch", opcode, sources=(self.source(operands[0], "u32"),), labels=labels)
        elif name == "call":
            self.enter(operands)
        elif name in ("exit", "trap"):
            self.emit(name, opcode)
        elif name in ("bar", "barrier", "shfl", "vote", "match", "redux", "activemask"):
            self.together(opcode, operands)
        elif name not in _NO_EFFECT:
            self.compute("compute", opcode, isa.decode(opcode), operands)

    def compute(self, kind: str, opcode: str, operation: isa.Operation, operands: list[Any]) -> None:
        if not all(isinstance(operand, str) for operand in operands):
            raise Unsupported(f"the instruction {opcode} with a vector operand")
        targets = [self.register(name) for name in operands[0].split("|")]
        sources = [self.source(*pair) for pair in zip(operands[1:], operation.sources, strict=False)]
        if kind == "compute":
            if ".cc" in opcode:
                targets.append("carry")
            sources += ["carry"] * opcode.startswith(("addc", "subc", "madc"))
        if len(sources) != len(operation.sources) or len(targets) > len(operation.results):
            raise Unsupported(f"the instruction {opcode} with these operands")
        self.emit(kind, opcode, tuple(targets), tuple(sources), operation=operation)
        self.add_source_type(self.code[-1], operation, operands[-1])
        in_frame = opcode.startswith("add.") and operands[1] in _FRAME and operands[0] not in _FRAME
        if in_frame and operands[2].isdigit():
            self.roots.setdefault(targets[0], set()).add(self.local_variable(int(operands[2])))

    def add_source_type(self, instruction: Instruction, operation: isa.Operation, last: str) -> None:
        facts = self.module.facts
        if instruction.name == "cvt" and operation.on_integers:
            result = operation.results[0]
            instruction.signedness = facts.signedness(self.position, "narrow", isa.width(result))
            if self.program.triton and isa.width(result) == 8:
                instruction.signedness = result[0]
        elif instruction.name == "and" and last.isdigit() and (int(last) + 1).bit_count() == 1:
            instruction.fills_field = (*self.position, f"field {int(last).bit_length()}") in facts.types

    def local_variable(self, offset: int) -> Array:
        """The one at this offset in the frame. A temporary has no debug information, and so no bounds."""
        function = self.call.function
        for (symbol, start), variable in self.call.scope.frame.items():
            layout, declared = variable.layout, function.variables.get(symbol)
            if layout and declared and declared.space == "local":
                size, base = layout.size * layout.count, self.place(function.name, declared) + start
                if start <= offset < start + size:
                    return Array("local", base, variable.name, base + size)
        return _ANY_LOCAL

    def pointer(self, array: Array, type_: str) -> str:
        """The constant for a variable's address. It is not the plain number, which points nowhere."""
        name = f"={array.start}:{type_}:{array.space}:{array.name}"
        self.program.constants[name] = _literal(str(array.start), type_)
        self.roots[name] = {array}
        return name

    def together(self, opcode: str, operands: list[Any]) -> None:
        """Instructions that wait for the other threads of a warp or a block."""
        name, *words = opcode.split(".")
        if name == "shfl" and words[0] == "sync":
            shuffle = isa.Operation(("b32",) * 4, ("b32", "pred"), partial(isa.shuffle_source, words[1]))
            self.compute("shuffle", opcode, shuffle, operands)
        elif name not in ("bar", "barrier"):
            self.compute("collective", opcode, isa.collective(opcode), operands)
        elif "warp" in words:
            self.emit("wait", opcode, sources=(self.source(operands[0], "b32"),))
        elif "red" in words and len(operands) == 3:
            self.emit("wait", opcode)
            self.compute("tally", opcode, isa.tally(words[-2]), operands[::2])
        elif "sync" in words and len(operands) == 1:
            self.emit("wait", opcode)
        else:
            raise Unsupported(f"the barrier {opcode} for part of a block")

    def move(self, opcode: str, type_: str, target: Any, source: Any, variable: str = "") -> None:
        if isinstance(source, list):
            part = f"b{isa.width(type_) // len(source)}"
            sources = tuple(self.source(name, part) for name in source)
            self.emit("pack", opcode, (self.register(target),), sources, type=type_)
        elif isinstance(target, list):
            targets = tuple(map(self.register, target))
            self.emit("unpack", opcode, targets, (self.source(source, type_),), type=type_)
        else:
            self.emit("move", opcode, (self.register(target),), (self.source(source, type_),), type=type_)
        if source in _FRAME and isinstance(target, str):
            self.roots.setdefault(self.register(target), set()).add(self.local_variable(0))
        if variable:  # see frontend/triton.py
            dtype = isa.dtype_of(type_)
            self.code[-1].variable = SourceVariable(variable, dtype.name, dtype, False, *self.position)

    def access(self, opcode: str, operands: list[Any]) -> None:
        name, *words, type_ = (
            opcode.replace("::cta", "").replace("::func", "").replace("::entry", "").split(".")
        )
        space = next((word for word in words if word in _SPACES), "")
        rest = [word for word in words if word != space and not _ACCESS_HINT.fullmatch(word)]
        atomic = name in ("atom", "red")
        if len(rest) != atomic or type_ == "b128" or (atomic and any(isinstance(o, list) for o in operands)):
            raise Unsupported(f"the instruction {opcode}")
        results = operands.pop(0) if name in ("ld", "ldu", "atom") and (operands := operands[:]) else []
        address, *data = operands
        targets = tuple(map(self.register, results if isinstance(results, list) else [results]))
        values = tuple(self.source(v, type_) for d in data for v in (d if isinstance(d, list) else [d]))
        if any(value in _FRAME for value in data):  # the address of the first local variable is passed on
            self.move("mov.b64", "b64", copy := self.temporary("b64"), data[0])
            values = (self.register(copy),)
        if space == "param" and (passed := self.passed(address.base)):
            self.hand_over(passed, address, type_, targets, values)
            return
        if space == "param" and (self.call.callers or (self.host and address.base[0] == "%")):
            space = "local"  # a function's parameter whose address was taken: see `source`
        operation = isa.Operation((), (), isa.atomic(rest[0], type_)) if atomic else None
        kind = "atomic" if atomic else "store" if name == "st" else "load"
        own = next((p for p in self.call.function.parameters if p.name == address.base), None)
        sources = (self.parameter_address(own) if own else self.source(address.base, "u64"), *values)
        volatile = atomic or (kind == "load" and not {"volatile", "relaxed", "acquire"}.isdisjoint(words))
        self.emit(kind, opcode, targets, sources, operation, type_, space, address.offset, volatile=volatile)
        if kind == "store":
            self.code[-1].signedness = self.module.facts.signedness(self.position, "store", isa.width(type_))

    def passed(self, name: str) -> str | None:
        """The name under which a call's parameter or result is kept in registers, if `name` is one."""
        declared = self.call.function.variables.get(name)
        own = name + self.call.suffix if declared and declared.space == "param" else None
        return self.call.aliases.get(name, own)

    def hand_over(
        self, passed: str, address: Address, type_: str, targets: tuple[str, ...], values: tuple[str, ...]
    ) -> None:
        size, pieces = isa.width(type_) // 8, self.pieces.setdefault(passed, [])
        for k, value in enumerate(values):
            piece = address.offset + k * size, size
            pieces.append(piece)
            self.emit("move", "mov", (self.piece(passed, piece),), (value,), type=type_)
        for k, target in enumerate(targets):
            start = address.offset + k * size
            # An integer of fewer than 32 bits is passed in 32.
            whole = (
                (0, 4)
                if size < 4 and not start and set(pieces) == {(0, 4)} and self.is_scalar(address.base)
                else (start, size)
            )
            if whole in pieces:
                self.emit("move", "mov", (target,), (self.piece(passed, whole),), type=type_)
                continue
            parts = []  # stored in other widths than it is loaded in: go through single bytes
            for at in range(start, start + size):
                piece = next((p for p in pieces if p[0] <= at < p[0] + p[1]), (at, 1))
                split = tuple(self.piece(f"{passed} {piece}", (piece[0] + b, 1)) for b in range(piece[1]))
                self.emit("unpack", "mov", split, (self.piece(passed, piece),), type=f"b{8 * piece[1]}")
                parts.append(split[at - piece[0]])
            self.emit("pack", "mov", (target,), tuple(parts), type=type_)

    def is_scalar(self, parameter: str) -> bool:
        """A struct is declared as an array of bytes."""
        function = self.call.function
        declared = (*function.parameters, *function.variables.values())
        return any(one.name == parameter and one.type != "b8" for one in declared)

    def piece(self, passed: str, piece: Piece) -> str:
        name = f"{passed}+{piece[0]}:{piece[1]}"
        self.program.registers[name] = raw(f"b{8 * piece[1]}")
        return name

    def enter(self, operands: list[Any]) -> None:
        results = operands[0] if isinstance(operands[0], list) else []
        name, *rest = operands[1:] if isinstance(operands[0], list) else operands
        passed = [str(self.passed(operand)) for operand in [*results, *(rest[0] if rest else [])]]
        caller, function = self.call, self.module.functions[name]() if name in self.module.functions else None
        if name == "vprintf":
            result, *pointers = (self.piece(p, (0, 8 if k else 4)) for k, p in enumerate(passed))
            self.pieces[passed[0]] = [(0, 4)]
            self.emit("print", "printf", (result,), tuple(pointers))
        elif name in _SHORT_PRODUCTS and function and not function.has_lines:
            result, *factors = (self.piece(p, (0, 4)) for p in passed)
            self.pieces[passed[0]], opcode = [(0, 4)], _SHORT_PRODUCTS[name]
            self.emit("compute", opcode, (result,), tuple(factors), isa.decode(opcode))
        elif name == "__assertfail":
            self.emit("trap", "assert", sources=(self.piece(passed[0], (0, 8)),))
        elif function is None and self.host and name[0] != "%":
            self.call_runtime(name, passed[: len(results)], passed[len(results) :], results)
        elif function is None:
            raise Unsupported("a call through a pointer" if name[0] == "%" else f"a call to {name}")
        elif name in caller.callers:
            raise Unsupported(f"the recursive function {cpp_name(name)}")
        elif len(caller.callers) >= MAX_CALL_DEPTH:
            file, line = self.position
            raise LabkitError(
                f"the call on line {line} of {file} is past the limit of {MAX_CALL_DEPTH} nested calls"
            )
        else:
            aliases = dict(zip((d.name for d in function.results + function.parameters), passed, strict=True))
            scope, position = read_scope(self.module, name), self.position
            suffix = self.fresh("")
            owner = suffix if any(statement.position for statement in function.body) else caller.owner
            self.call = _Call(function, scope, suffix, position, (*caller.callers, name), owner, aliases)
            self.inline()
            self.call, self.position = caller, position

    def call_runtime(self, name: str, results: list[str], arguments: list[str], declared: list[str]) -> None:
        """Its sources are the arguments, with a struct as its fields."""
        sources = tuple(
            self.piece(a, piece) for a in arguments for piece in sorted(set(self.pieces.get(a, ())))
        )
        for result, own in zip(results, declared, strict=True):
            self.pieces[result] = [(0, min(self.call.function.variables[own].size, 8))]
        self.emit("call", name, tuple(self.piece(r, self.pieces[r][0]) for r in results), sources)

    def register(self, name: str) -> str:
        type_ = self.call.function.type_of(name)
        if name == "_":
            type_ = "b64"
        elif type_ is None or type_ == "b128":
            raise Unsupported(f"the register {name}")
        full = name + self.call.suffix
        self.program.registers.setdefault(full, raw(type_))
        return full

    def source(self, name: str, type_: str) -> str:
        """The register or constant that holds an operand."""
        function, size = self.call.function, isa.width(type_) // 8
        if name[0] == "!":
            negated = self.fresh("not")
            self.program.registers[negated] = raw("pred")
            self.emit("compute", "not.pred", (negated,), (self.register(name[1:]),), isa.decode("not.pred"))
            return negated
        if function.type_of(name):
            return self.register(name)
        if _THREAD_REGISTER.fullmatch(name):
            return name
        if name.startswith("%envreg"):  # the driver sets these only for a cooperative launch
            return self.constant("0", type_)
        if name == "%reserved_smem_offset_1":  # cooperative_groups' work space, from compute_80 on
            return self.constant(str(self.place("", Declaration("shared", name, "b8", 1024, 16))), type_)
        if name[0] in "-0123456789" or name == "WARP_SZ":
            return self.constant(name.replace("WARP_SZ", "32"), type_)
        declared = function.variables.get(name) or next(
            (p for p in function.parameters if p.name == name), None
        )
        if declared and (passed := self.passed(name)):  # its address is taken: copy it to local memory
            start = self.place(function.name, Declaration("local", name, "b8", declared.size, 16))
            for piece in self.pieces.get(passed, []):
                sources = self.constant(str(start + piece[0]), "u64"), self.piece(passed, piece)
                self.emit("store", "st.local", sources=sources, type=f"b{8 * piece[1]}", space="local")
            return self.pointer(Array("local", start, "a parameter", start + declared.size), type_)
        if self.host and declared and declared in function.parameters:
            start = self.copy_to_local(declared)
            return self.pointer(Array("local", start, "a parameter", start + declared.size), type_)
        owner, declared = (function.name, declared) if declared else ("", self.module.variables.get(name))
        if declared is None and self.host and name in self.module.functions:  # a kernel to launch, say
            if name not in self.program.functions:
                self.program.functions.append(name)
            return self.constant(str(self.program.functions.index(name) + 1), type_)
        if declared is None:
            raise Unsupported(f"the {'register' if name[0] == '%' else 'symbol'} {cpp_name(name)}")
        if declared.space == "shared" and declared.size == 0:
            self.program.dynamic_shared = True
            return f"dynamic shared:{size}"
        start = self.place(owner, declared)
        if declared.space != "shared":
            return self.constant(str(start), type_)
        shown = cpp_name(declared.name).rpartition("::")[2]
        return self.pointer(Array("shared", start, shown, start + declared.size), type_)

    def parameter_address(self, declared: Declaration) -> str:
        return self.constant(str(self.place(self.call.function.name, declared)), "u64")

    def copy_to_local(self, declared: Declaration) -> int:
        """Unlike a kernel's parameter, a host function's has its address in local memory."""
        copy = Declaration("local", f"copy of {declared.name}", "b8", declared.size, 16)
        start, size = self.place(self.call.function.name, copy), math.gcd(declared.size, declared.align, 8)
        part, type_ = self.piece(copy.name, (0, size)), f"b{8 * size}"
        for at in range(0, declared.size, size):
            source = self.parameter_address(declared)
            self.emit("load", "ld.param", (part,), (source,), type=type_, space="param", offset=at)
            self.emit(
                "store", "st.local", (), (self.constant(str(start + at), "u64"), part), None, type_, "local"
            )
        return start

    def constant(self, text: str, type_: str) -> str:
        name = f"={text}:{type_}"
        if name not in self.program.constants:
            self.program.constants[name] = _literal(text, type_)
        return name

    def place(self, owner: str, declared: Declaration) -> int:
        """A variable's address in its own space. Nothing recurses, so each function needs one frame."""
        key, sizes = (owner, declared.name), self.program.sizes
        if key not in self.addresses:
            if declared.space in WINDOWS:
                self.addresses[key] = sizes[declared.space] + -sizes[declared.space] % declared.align
                sizes[declared.space] = self.addresses[key] + declared.size
            elif re.search(r"(?<![\w.])[A-Za-z_$]", declared.initial or ""):
                raise Unsupported(f"the initialiser of {declared.name}, which holds an address")
            elif (size := declared.size + sum(s.size for s in self.program.symbols)) > MAX_SYMBOL_BYTES:
                raise LabkitError(
                    f"with {declared.name}, the global variables take {size:,} bytes, past the limit of "
                    f"{MAX_SYMBOL_BYTES:,}. Pass a large array as an argument."
                )
            else:
                self.addresses[key] = (FIRST_TENSOR_WINDOW + len(self.program.symbols)) << WINDOW_BITS
                self.program.symbols.append(declared)
                self.program.layouts[declared.name] = read_layout(self.module, declared.name)
                if is_settable(self.module, declared.name):
                    self.program.settable.add(declared.name)
        return self.addresses[key]

    def temporary(self, type_: str) -> str:
        self.count += 1
        self.call.function.registers[f"%{type_}_<"] = type_
        return f"%{type_}_{self.count}"

    def fresh(self, name: str) -> str:
        self.count += 1
        return f"{name}#{self.count}"

    def emit(self, *fields: Any, **named: Any) -> None:
        instruction, call = Instruction(*fields, **named), self.call
        instruction.file, instruction.line, instruction.scope = *self.position, call.owner
        instruction.library = self.library or (bool(self.module.files) and not call.function.has_lines)
        if instruction.targets:
            instruction.variable = call.scope.registers.get(instruction.targets[0].removesuffix(call.suffix))
        self.code.append(instruction)
        if len(self.code) > MAX_INSTRUCTIONS:
            raise LabkitError(f"the kernel is past the limit of {MAX_INSTRUCTIONS:,} instructions, inlined")


def _as_declared(passed: Parameter, name: str, file: str, line: int) -> Parameter:
    """A parameter of an entry that only calls the launcher, with the launcher's own name for it."""
    parameter = replace(passed, name=name, site=Site(file, line, "narrowing", 8 * passed.size, name))
    if not passed.type.startswith("wrapcheck_object<"):
        return parameter
    kind = tuple(re.findall(r"wrapcheck::kind::(\w+)", passed.type))
    return replace(parameter, type=" of ".join(kind), kind=kind)


def _literal(text: str, type_: str) -> np.ndarray[Any, Any]:
    return np.array(
        [text != "0" if type_ == "pred" else literal_bits(text, type_) % 2 ** isa.width(type_)], raw(type_)
    )


def literal_bits(text: str, type_: str) -> int:
    """PTX writes a float as its bits, after 0f or 0d, or in hand-written assembly as a decimal."""
    prefix = text[:2].lower()
    if prefix in ("0f", "0d"):
        if type_ != {"0f": "f64", "0d": "f32"}[prefix]:
            return int(text[2:], 16)
        text = repr(struct.unpack(f">{prefix[1]}", bytes.fromhex(text[2:]))[0])
    if type_ in ("f32", "f64"):
        return int(np.array(float(text), isa.dtype_of(type_)).view(f"u{isa.width(type_) // 8}"))
    text = text.rstrip("uU")
    return int(text, 8 if re.fullmatch(r"-?0\d+", text) else 0)
