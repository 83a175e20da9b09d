"""Makes PTX of a Triton kernel with Triton's own compiler, which needs no GPU.

The optimized build is what Triton would launch. In it LLVM has merged the arithmetic of several lines, so the
verdict comes from a build *as written*: each operation on narrow integers is pinned to one instruction.
"""

import ast
import contextlib
import hashlib
import json
import linecache
import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import triton
import triton.language as tl
from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.code_generator import CodeGenerator
from triton.language.semantic import TritonSemantic
from triton.runtime.jit import create_function_from_signature

from wrapcheck import cache as store
from wrapcheck.frontend.compiled import Jitted, Ptx
from wrapcheck.frontend.interpreted import compilable
from wrapcheck.frontend.nvrtc import target_name
from wrapcheck.frontend.source import shown_name
from wrapcheck.ir.parse import LIBRARY_COLUMN, file_name
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import BUILDS, Build

DEFAULT_ARCH = "compute_80"  # the oldest that Triton supports
_MAX_SHARE = 64  # elements of a tile for one thread. Past it the block is widened, which shortens the code.
_OPERATIONS = {
    **{"add": "add", "sub": "sub", "mul": "mul.lo", "floordiv": "div", "mod": "rem"},
    **{"shl": "shl", "ashr": "shr", "lshr": "shr"},
}
_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}
_MATH = re.compile(r"triton\.language\.(math|extra\..*libdevice)")
_RANDOM = tl.random.__file__


@dataclass(frozen=True)
class Resources:
    """What the machine code of a kernel takes."""

    registers: int  # for each thread
    shared: int  # bytes for each block
    num_warps: int


@dataclass(frozen=True)
class Call:
    """A kernel's arguments, as Triton binds them."""

    kernel: Jitted
    named: dict[str, Any]  # all of them, as a grid's function gets them
    signature: Mapping[str, Any]  # Triton's type for each
    resources: Callable[[], Resources]

    def passed(self) -> list[tuple[str, str, Any]]:
        """The name, Triton's type and the value of each that is no constant."""
        return [one for name, value in self.named.items() for one in _flat(name, self.signature[name], value)]


def target(arch: str | None) -> GPUTarget:
    number = int(re.sub(r"\D", "", target_name(arch or DEFAULT_ARCH)))
    if number < 80:
        raise LabkitError(f"Triton has no target {arch}: its oldest is {DEFAULT_ARCH}")
    return GPUTarget("cuda", number, 32)


@compilable()
def specialise(
    function: Any,
    args: tuple[Any, ...],
    options: dict[str, Any],
    arch: str | None,
    made: dict[object, Jitted],
) -> Call:
    """Compiles the `JITFunction` for these arguments, unless it is in `made`. Its caches are left alone."""
    backend = make_backend(target(arch))
    options = {"debug": function.debug, "enable_fp_fusion": True, **options}
    bound, kinds, rest = _binder(function, backend.target)(*args, **options)
    parsed, signature, constants, hints = function._pack_args(backend, options, bound, kinds, rest)
    source = ASTSource(function, signature, constants, hints)
    key = id(function), source.hash(), repr(parsed)
    if key not in made:
        made[key] = _jitted(function.fn.__code__.co_filename, source, backend, parsed)
    return Call(made[key], bound, signature, cache(partial(_resources, source, backend.target, parsed)))


@compilable()
def _resources(source: ASTSource, target: GPUTarget, options: Any) -> Resources:
    compiled = triton.compile(source, target, vars(options))
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True
        )
    registers = max(map(int, re.findall(r"REG:(\d+)", usage)))
    return Resources(registers, compiled.metadata.shared, compiled.metadata.num_warps)


@lru_cache(maxsize=128)
def _binder(function: Any, target: GPUTarget) -> Any:
    return create_function_from_signature(function.signature, function.params, make_backend(target))


@cache
def _fingerprint() -> str:
    return f"{triton.__version__}-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"


def _flat(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for k, pair in enumerate(zip(kind, value, strict=True)):
            yield from _flat(f"{name}[{k}]", *pair)
    elif kind != "constexpr":
        yield name, kind, value


def _text(path: str) -> str:
    linecache.checkcache(path)
    return "".join(linecache.getlines(path))


def _jitted(place: str, source: ASTSource, backend: Any, options: Any) -> Jitted:
    """The cache goes by Triton's IR. Its own hash misses a constant that comes from another module."""

    @cache
    @compilable()
    def made(build: Build) -> dict[str, Any]:
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        with _as_written() if build == "debug" else contextlib.nullcontext():
            functions = backend.get_codegen_implementation(options)
            module = source.make_ir(backend.target, options, functions, backend.get_module_map(), context)
        parts = [_fingerprint(), build, place, str(module), options, get_cache_invalidating_env_vars()]
        key = hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
        if not (found := store.read(key)):
            store.write(key, found := json.dumps(_compile(place, module, source, backend, options, build)))
        return dict(json.loads(found), key=key)

    first = made("debug")
    (file, text), *others = ((name, _text(path)) for path, name in first["files"].items())
    return Jitted(
        text,
        source.name,
        file,
        headers=tuple(others),
        key=first["key"],
        builds=BUILDS[:1] if first["widened"] else BUILDS,
        make=lambda build: Ptx(made(build)["ptx"], made(build)["entry"]),
    )


def _compile(
    place: str, module: Any, source: ASTSource, backend: Any, options: Any, build: Build
) -> dict[str, Any]:
    """Triton's own stages, but for the last: ptxas is slow, and its machine code is of no use here."""
    widened = False
    if build == "debug":
        tiles = re.findall(r"tensor<((?:\d+x)+)!tt\.ptr", text := str(module))
        largest = max((math.prod(map(int, tile.split("x")[:-1])) for tile in tiles), default=0)
        widened = largest > _MAX_SHARE * 32 * options.num_warps and not re.search(r"%(n?tid|laneid)", text)
        options = replace(options, num_stages=1, num_warps=32 if widened else options.num_warps)
    stages: dict[str, Callable[..., Any]] = {}
    backend.add_stages(stages, options, source.language)
    del stages["cubin"]
    metadata = {"target": backend.target, **options.__dict__}
    for stage in stages.values():
        module = stage(module, metadata)
    ptx, files = _placed(module, place)
    ptx = re.sub(r"\.extern (\.shared .*)\[\]", rf"\1[{max(metadata['shared'], 1)}]", ptx)
    ptx = re.sub(r"^\.target .*", r"\g<0>" + ", debug" * (build == "debug"), ptx, flags=re.MULTILINE)
    found = {"ptx": f"// Triton {triton.__version__}\n{ptx}", "entry": metadata["name"], "files": files}
    return found | {"widened": widened}


def _placed(ptx: str, place: str) -> tuple[str, Mapping[str, str]]:
    """With short names for its files; and by path, the names of those that are not Triton's own."""
    files = {place: shown_name(place)}

    def short(match: re.Match[str]) -> str:
        path = file_name(match[2])
        if path != place and Path(path).is_relative_to(Path(triton.__file__).parent / "language"):
            return f'{match[1]}"<{Path(path).name}>"'
        if path not in files:
            name = shown_name(path)
            files[path] = f"{name} ({len(files)})" if name in files.values() else name
        return f'{match[1]}"{files[path]}"'

    def located(match: re.Match[str]) -> str:
        column = LIBRARY_COLUMN * (match[3] == _RANDOM)
        return (
            f".loc {numbers[match[3]]} {match[2]} {column}\n{match[1]}" if match[3] in numbers else match[0]
        )

    listed = {file_name(name): number for number, name in re.findall(r'\.file\s+(\d+)\s+"(.*)"', ptx)}
    ptx = re.sub(r'^(\s*\.file\s+\d+\s+)"(.*)".*$', short, ptx, flags=re.MULTILINE)
    numbers = {path: number for path, number in listed.items() if path in (*files, _RANDOM)}
    if _RANDOM in numbers:
        ptx = re.sub(rf"(\.loc\s+{numbers[_RANDOM]} \d+) \d+", rf"\1 {LIBRARY_COLUMN}", ptx)
    return re.sub(r"(// begin inline asm\n(?:.*\.loc.*\n)?.*;) // written (\d+) (.*)", located, ptx), files


@contextlib.contextmanager
def _as_written() -> Iterator[None]:
    hooks = {name: partial(_operation, instruction) for name, instruction in _OPERATIONS.items()}
    with contextlib.ExitStack() as stack:
        for name, hook in (hooks | {"cast": _cast}).items():
            stack.enter_context(patch.object(TritonSemantic, name, hook(getattr(TritonSemantic, name))))
        for name, hook in {"assignTarget": _named, "call_Function": _marked}.items():
            stack.enter_context(patch.object(CodeGenerator, name, hook(getattr(CodeGenerator, name))))
        # An overflow may break a promise such as `tl.assume(i >= 0)`, and the optimizer would then hide it.
        stack.enter_context(patch.object(TritonSemantic, "assume", lambda *_: None))
        yield


def _bits(value: Any) -> int:
    """Of an integer tensor that a register holds as it is; else 0."""
    whole = isinstance(value, tl.tensor) and value.dtype.is_int()
    return value.dtype.int_bitwidth if whole and value.dtype.int_bitwidth in _CONSTRAINTS else 0


def _type(value: tl.tensor) -> str:
    return f"{'s' if value.dtype.is_int_signed() else 'u'}{_bits(value)}"


def _pin(semantic: Any, text: str, result: tl.tensor, *operands: tl.tensor) -> tl.tensor:
    builder = semantic.builder
    constraints = "=" + ",".join(_CONSTRAINTS[_bits(value)] for value in (result, *operands))
    handles = [operand.handle for operand in operands]
    # LLVM forgets the line of what it moves or merges, so the text says it too.
    place = re.search(r'"([^"]*)":(\d+):', str(builder.get_loc()))
    text += f"; // written {place[2]} {place[1].replace('$', '$$')}" if place else ";"
    call = builder.create_inline_asm(text, constraints, handles, [result.type.to_ir(builder)], True, 1)
    return tl.tensor(call.get_result(0), result.type)


def _operation(instruction: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def pinned(self: Any, a: Any, b: Any, *args: Any, **options: Any) -> Any:
        result = original(self, a, b, *args, **options)
        if isinstance(result, tl.tensor) and result.dtype in (tl.int8, tl.uint8):  # no register is so narrow
            wide = tl.int16 if result.dtype == tl.int8 else tl.uint16
            a, b = (
                self.cast(self.cast(x, result.dtype), wide) for x in self.binary_op_type_checking_impl(a, b)
            )
            return self.cast(pinned(self, a, b, *args, **options), result.dtype)
        if not _bits(result) or (_bits(result) == 64 and instruction in ("add", "sub", "mul.lo")):
            return result
        a, b = (self.cast(x, result.dtype) for x in self.binary_op_type_checking_impl(a, b))
        b = self.cast(b, tl.uint32) if instruction in ("shl", "shr") else b
        type_ = f"b{_bits(result)}" if instruction == "shl" else _type(result)
        if instruction == "shr":
            type_ = f"{'s' if original.__name__ == 'ashr' else 'u'}{_bits(result)}"
        return _pin(self, f"{instruction}.{type_} $0, $1, $2", result, a, b)

    return pinned


def _cast(original: Callable[..., Any]) -> Callable[..., Any]:
    def pinned(self: Any, input: Any, *args: Any, **options: Any) -> Any:
        result = original(self, input, *args, **options)
        if _bits(input) and result.dtype in (tl.int8, tl.uint8):  # a byte travels in a register of 16 bits
            wide = self.cast(result, tl.int16 if result.dtype == tl.int8 else tl.uint16)
            return original(
                self, _pin(self, f"cvt.{_type(wide)[0]}8.{_type(input)} $0, $1", wide, input), result.dtype
            )
        if not _bits(input) > _bits(result) > 0:
            return result
        return _pin(self, f"cvt.{_type(result)}.{_type(input)} $0, $1", result, input)

    return pinned


def _marked(original: Callable[..., Any]) -> Callable[..., Any]:
    """The math library is inlined with the caller's line, so the column must tell its code apart."""

    def call(self: Any, node: Any, function: Any, args: Any, options: Any) -> Any:
        owner = getattr(function, "__self__", None)
        method = isinstance(node, ast.Call) and isinstance(owner, tl.tensor)  # as in `x.sin()`
        free = getattr(tl.math, getattr(node.func, "attr", ""), None) if method else function
        floats = all(value.dtype.is_floating() for value in (owner, *args) if isinstance(value, tl.tensor))
        if floats and _MATH.fullmatch(str(getattr(free, "__module__", ""))):
            line = self.begin_line + node.lineno
            self.builder.set_loc(self.builder.create_loc(self.file_name, line, LIBRARY_COLUMN))
        return original(self, node, function, args, options)

    return call


def _named(original: Callable[..., Any]) -> Callable[..., Any]:
    """PTX has no names, so a move gets a third operand: `mov.s32 %r2, %r1, row`."""

    def assign(self: Any, target: ast.AST, value: Any) -> Any:
        own = not self.jit_fn.fn.__module__.startswith("triton.language")
        if own and isinstance(target, ast.Name) and target.id.isascii() and _bits(value):
            value = _pin(self.semantic, f"mov.{_type(value)} $0, $1, {target.id}", value, value)
        return original(self, target, value)

    return assign
