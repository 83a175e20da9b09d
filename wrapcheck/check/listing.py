"""Names the kernels of a file."""

import ast
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from wrapcheck.check import inputs
from wrapcheck.frontend import Built, Kernel, clang, compile_kernel, hosted, nvcc, sides
from wrapcheck.frontend.names import kernel_names, names_of
from wrapcheck.frontend.outline import Function, directives, functions
from wrapcheck.frontend.source import MAX_SOURCE_BYTES, tokens
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import read_text

ANY_INSTANCE = "<...>"
_EMPTY = "wrapcheck_empty"


def list_kernels(path: Path, *, arch: str | None = None, **options: Any) -> list[str]:
    """Each by a name that a launch file can use. `options` say how to compile, as for `check_kernel`."""
    if inputs.is_python(path):
        return in_python(path)
    return in_cuda(inputs.kernel_of(path, None, arch=arch, **options), arch)


def in_cuda(kernel: Kernel, arch: str | None, exists: bool = False) -> list[str]:
    """Without nvcc, host code makes no instance of a template, which is then listed as `name<...>`.

    `exists` says that `kernel` itself compiles. Unless it is an instance, its PTX then has all the others.
    """
    if isinstance(kernel, Built) or kernel.is_ptx:
        text = nvcc.ptx(kernel, "debug") if isinstance(kernel, Built) else kernel.source
        if ".address_size" not in text:
            raise LabkitError(f"{kernel.file} is not PTX: it has no `.address_size` line")
        return list(kernel_names(text).values())
    names = _compiled_names(kernel, arch, exists)
    texts = list(kernel.texts.values())
    if any("__global__" in line[0] for text in texts for line in directives(text)):
        texts.append(clang.expanded(kernel))
    found = [f for text in texts for f in functions(text) if f.head[0] == "template" and _is_kernel(f)]
    generic = dict.fromkeys(_family(f) for f in found if f.head[2] != ">")
    special = Counter(map(_family, {replace(f, start=0, body=0, stop=0) for f in found if f.head[2] == ">"}))
    instances = Counter(map(template_of, names)) - special  # a specialisation has a body of its own
    return names + [name for name in generic if not instances[name]]


def _compiled_names(kernel: Kernel, arch: str | None, exists: bool) -> list[str]:
    if kernel.framework:
        return list(names_of(hosted.kernel_symbols(kernel, arch)).values())
    probe = kernel
    if not exists or "<" in (kernel.name or ""):  # a compiler is asked for a kernel, so add one
        source = f'{kernel.source}\n\nextern "C" __global__ void {_EMPTY}() {{}}\n'
        probe = replace(kernel, source=source, name=_EMPTY)
    text = compile_kernel(probe, arch).ptx().text
    return [name for name in kernel_names(text).values() if name != _EMPTY]


def launchers_in(kernel: Kernel) -> list[str]:
    """The main file's functions that launch a kernel, or call one that does, and that no other calls."""
    host, uses = sides.host_functions(kernel), sides.macros_of(kernel)
    for file, text in kernel.texts.items():
        for function in host[file]:
            uses.setdefault(function.name, set()).update(tokens(text[function.body : function.stop]))
    kernels = {f.name for text in kernel.texts.values() for f in functions(text) if _is_kernel(f)}
    own = [f for f in host[kernel.file] if not f.name.isupper() and f.name != "main" and not f.member]
    found = [f for f in own if kernels & sides.closure([f.name], uses)]
    outermost = [
        f for f in found if not any(f.name in uses[other.name] for other in found if other.name != f.name)
    ]
    return list(
        dict.fromkeys(
            _family(f) if f.head[0] == "template" else "::".join([*f.namespaces, f.name]) for f in outermost
        )
    )


def _is_kernel(function: Function) -> bool:
    return "__global__" in function.head or "__attribute__((global))" in "".join(function.head)


def _family(function: Function) -> str:
    name = function.name
    if name == ">":  # `template <> void scale<char>(...)`
        name = function.head[function.head.index("<", 2) - 1]
    return "::".join([*function.namespaces, name]) + ANY_INSTANCE


def template_of(name: str) -> str:
    """`ns::scale<float>` is an instance of `ns::scale<...>`. Any other kernel stands for itself."""
    return name.partition("<")[0] + (ANY_INSTANCE if "<" in name else "")


def name_of(kernel: Kernel, arch: str | None) -> str:
    """As the list has it."""
    ptx = compile_kernel(kernel, arch).ptx()
    return kernel_names(ptx.text)[ptx.entry]


def in_python(path: Path) -> list[str]:
    """Without running it: the Triton functions that no other calls, and the RawKernels with a plain name."""
    try:
        nodes = list(ast.walk(ast.parse(read_text(path, MAX_SOURCE_BYTES))))
    except SyntaxError as error:
        raise LabkitError(f"{path} is not Python: line {error.lineno}: {error.msg}") from None
    jitted = [n for n in nodes if isinstance(n, ast.FunctionDef) and "jit" in map(_called, n.decorator_list)]
    helpers = {name for function in jitted for name in _free_names(function)}
    names = [function.name for function in jitted if function.name not in helpers]
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        by_place = {"RawKernel": call.args[1:2], "get_function": call.args[:1]}.get(_called(call))
        given = [] if by_place is None else [*by_place, *(k.value for k in call.keywords if k.arg == "name")]
        names += [str(name.value) for name in given if isinstance(name, ast.Constant)]
    return list(dict.fromkeys(names))


def _free_names(function: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    return {name.id for name in names} - own - {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _called(node: ast.expr) -> str:
    """The last name in `triton.jit` or `cupy.RawKernel(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", getattr(node, "id", "")))
