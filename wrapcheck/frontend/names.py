"""Finds a kernel in PTX by its C++ name."""

import re
from collections import Counter

from wrapcheck.frontend.source import Kernel
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.errors import LabkitError

_MAX_NAMES = 20  # in one message
_CUB_PROBE = re.compile(r"_ZN\w*3cub\w*11EmptyKernelIvEEvv")  # in every file that includes cub
_INTEGERS = {"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long"}
_INTEGERS |= {"long long": "long", "size_t": "unsigned long"}


def kernel_names(text: str) -> dict[str, str]:
    """Those of the kernels in PTX."""
    return names_of(re.findall(r"\.entry\s+([\w$]+)", text))


def names_of(symbols: list[str]) -> dict[str, str]:
    """By symbol, a name for each kernel. Overloads differ only in their symbols, and go by those."""
    names = {symbol: cpp_name(symbol) for symbol in symbols if not _CUB_PROBE.fullmatch(symbol)}
    uses = Counter(map(_spelling, names.values()))
    return {symbol: name if uses[_spelling(name)] == 1 else symbol for symbol, name in names.items()}


def find_entry(kernel: Kernel, text: str) -> str:
    """The symbol of the one kernel in `text` that has `kernel`'s name, or of its only kernel."""
    return find_among(kernel, kernel_names(text))


def find_among(kernel: Kernel, symbols: dict[str, str]) -> str:
    wanted = kernel.name
    found = [symbol for symbol, name in symbols.items() if wanted in (symbol, name)]
    found = found or [symbol for symbol in symbols if not wanted or _is_called(symbol, wanted)]
    if len(found) == 1:
        return found[0]
    if not symbols and kernel.is_ptx:
        raise LabkitError(f"{kernel.file} is not PTX, or has no kernel: there is no `.entry` in it")
    if not symbols:
        raise LabkitError(
            f"{kernel.file} has no kernel. If it is a template, name it with its arguments, "
            f"such as {(wanted or 'scale').partition('<')[0]}<float>"
        )
    alike = [symbol for symbol in symbols if _is_called(symbol, (wanted or "").partition("<")[0])]
    names = [symbols[symbol] for symbol in found or alike or symbols]
    more = (
        f", and {len(names) - _MAX_NAMES:,} more, which `labkit kernels` lists" if names[_MAX_NAMES:] else ""
    )
    problem = "several kernels; name one of" if found else f"no kernel named {wanted!r}; it has"
    raise LabkitError(f"{kernel.file} has {problem}: {', '.join(names[:_MAX_NAMES])}{more}")


def _is_called(symbol: str, wanted: str) -> bool:
    """Namespaces may be left out, and so may a template's arguments."""
    name = cpp_name(symbol) if "<" in wanted else cpp_name(symbol).partition("<")[0]
    name, wanted = (
        _spelling(re.sub(r"(std::)?\w+_t\b|long long", _plainly, text)) for text in (name, wanted)
    )
    return f"::{name}".endswith(f"::{wanted}")


def _plainly(type_: re.Match[str]) -> str:
    """A standard integer name as a symbol has it. Compilers differ on whether 64 bits are `long`."""
    name = type_[0].removeprefix("std::")
    if name.startswith("uint") and name[1:] in _INTEGERS:
        return f"unsigned {_INTEGERS[name[1:]].removeprefix('signed ')}"
    return _INTEGERS.get(name, type_[0])


def _spelling(name: str) -> str:
    """One way to write it: with no spaces, no suffix on a number, and `unsigned` for `unsigned int`."""
    name = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name)
    return re.sub(r"\s+", "", re.sub(r"\b(unsigned|short|long)\s+int\b", r"\1", name))
