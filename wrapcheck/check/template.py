"""Writes a launch file for a kernel or a C++ launcher, with a blank for all that only its caller knows."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wrapcheck.check import inputs
from wrapcheck.check.listing import ANY_INSTANCE, launchers_in, name_of
from wrapcheck.frontend import Kernel, compile_kernel
from wrapcheck.frontend.sides import host_functions
from wrapcheck.ir.parse import Declaration
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Parameter
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.host_call import given_by_the_user
from wrapcheck.model.launch_file import BLANK
from wrapcheck.model.structs import Member

Entry = dict[str, Any]


def launch_template(path: Path, name: str | None, *, arch: str | None = None, **options: Any) -> str:
    """`options` say how to compile, as for `check_kernel`."""
    if inputs.is_python(path):
        raise LabkitError('for Python code, write a launch file that names a "launcher" and its arguments')
    if ANY_INSTANCE in (name or ""):
        raise LabkitError(f"give {name} its template arguments, in place of the dots")
    kernel = inputs.kernel_of(path, name, arch=arch, **options)
    if launcher := _launcher_named(kernel, name):
        parameters = given_by_the_user(compile_kernel(kernel.function(launcher)).parameters)
        launch = {"launcher": launcher, "sizes": {"n": BLANK}, "vary": "n"}
        return _written(launch, {"args": _apart([_argument(parameter) for parameter in parameters])})
    program, name = compile_kernel(kernel, arch).program(), name_of(kernel, arch)
    parameters = program.parameters[: len(program.parameters) - program.hidden]
    launch = {"kernel": name, "sizes": {"n": BLANK}, "vary": "n", "grid": BLANK, "block": BLANK}
    launch |= {"shared": BLANK} if program.dynamic_shared else {}
    lists = {"args": _apart([_argument(parameter) for parameter in parameters])}
    settable = {
        symbol for symbol in program.symbols if symbol.space == "const" and symbol.name in program.settable
    }
    if constants := [symbol for symbol in program.symbols if symbol.from_host or symbol in settable]:
        lists["constants"] = [_constant(symbol, program.layouts[symbol.name]) for symbol in constants]
    return _written(launch, lists)


def _launcher_named(kernel: Kernel, name: str | None) -> str | None:
    """The name, if it is that of a host function. With no name, a framework's only launcher."""
    if type(kernel) is not Kernel or kernel.is_ptx:
        return None
    if name:
        own = name.partition("<")[0].rpartition("::")[2]
        return (
            name if any(f.name == own for found in host_functions(kernel).values() for f in found) else None
        )
    if not kernel.framework:
        return None
    names = launchers_in(kernel)
    if len(names) > 1:
        raise LabkitError(f"{kernel.file} has several launchers; name one of: {', '.join(names)}")
    return names[0] if names else None


def _written(launch: Entry, lists: dict[str, list[Entry]]) -> str:
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in launch.items()]
    lines += [f'"{key}": {_listed(entries, "  ")}' for key, entries in lists.items()]
    return "{\n  " + ",\n  ".join(lines) + "\n}"


def _argument(parameter: Parameter) -> Entry:
    name, layout = parameter.name, parameter.layout
    if parameter.kind:
        return _object(name, parameter.kind)
    if layout and layout.members is not None:
        return {"name": name, "comment": parameter.type, "fields": _apart([*_fields(layout)])}
    if parameter.pointer:
        return _tensor(name, parameter.dtype, parameter.type)
    unknown = f"{parameter.size} bytes; for a pointer, give shape and dtype in place of value"
    return {"name": name, "value": BLANK, "comment": parameter.type or unknown}


def _object(name: str, kind: tuple[str, ...]) -> Entry:
    entry: Entry = {"name": name}
    if kind[-1] == "tensor":
        tensor = {"shape": [BLANK], "dtype": BLANK}
        entry |= {"fields": [{"name": "0", **tensor}]} if "list" in kind else tensor
    elif kind[-1] == "text":
        entry["text"] = BLANK
    else:
        entry["value"] = [BLANK] if "list" in kind else BLANK
    return entry


def _constant(symbol: Declaration, layout: Member | None) -> Entry:
    name = cpp_name(symbol.name)
    if layout and layout.members is not None:
        array = Member("", "", symbol.size, members=(replace(layout, name=name),))
        fields = _apart([*_fields(array if layout.count > 1 else layout)])
        return {"name": name, "comment": layout.type, "fields": fields}
    shape, dtype = (layout.count, _named(layout.dtype)) if layout else (BLANK, BLANK)
    return {"name": name, "shape": [shape], "dtype": dtype, "fill": BLANK, "comment": f"{symbol.size} bytes"}


def _fields(struct: Member) -> Iterator[Entry]:
    """Of a union, the largest member. Those of a base class stand among the struct's own."""
    members = struct.members or ()
    for member in sorted(members, key=lambda m: -m.size * m.count)[:1] if struct.union else members:
        names = [f"{member.name}[{k}]" for k in range(member.count)] if member.count != 1 else [member.name]
        if member.members is not None and member.name[:4] in ("", "__b_"):  # NVIDIA's name for a base
            yield from _fields(member)
        elif member.members is not None:
            fields = _apart([*_fields(member)])
            yield from ({"name": name, "comment": member.type, "fields": fields} for name in names)
        elif member.pointer:
            yield from (_tensor(name, member.dtype, member.type) for name in names)
        elif member.count:
            spelled = member.type + (f"[{member.count}]" if member.count != 1 else "")
            yield {"name": member.name, "dtype": _named(member.dtype), "value": BLANK, "comment": spelled}


def _tensor(name: str, dtype: np.dtype[Any] | None, spelled: str) -> Entry:
    return {"name": name, "shape": [BLANK], "dtype": _named(dtype), "comment": spelled}


def _named(dtype: np.dtype[Any] | None) -> str:
    return BLANK if dtype is None else dtype.name


def _apart(entries: list[Entry]) -> list[Entry]:
    """Names must differ, though a parameter may have none, and a base class may share one."""
    names = [entry["name"] for entry in entries]
    return [
        entry if name and name not in names[:k] else entry | {"name": f"{name or 'unnamed'}_{k + 1}"}
        for k, (name, entry) in enumerate(zip(names, entries, strict=True))
    ]


def _listed(entries: list[Entry], indent: str) -> str:
    """JSON, with a line for each entry."""

    def line(entry: Entry) -> str:
        if "fields" not in entry:
            return json.dumps(entry)
        head = json.dumps({key: value for key, value in entry.items() if key != "fields"})
        return f'{head[:-1]}, "fields": {_listed(entry["fields"], indent + "  ")}}}'

    return (
        "["
        + ",".join(f"\n{indent}  {line(entry)}" for entry in entries)
        + (f"\n{indent}" if entries else "")
        + "]"
    )
