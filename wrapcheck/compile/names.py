"""Finds a kernel in PTX by its C++ name."""

import re

from wrapcheck.compile.source import Kernel
from wrapcheck.errors import LabkitError
from wrapcheck.ptx.symbols import cpp_name


def find_entry(kernel: Kernel, text: str) -> str:
    """The symbol of the one kernel in `text` that has `kernel`'s name, or of its only kernel."""
    symbols, wanted = re.findall(r"\.entry\s+([\w$]+)", text), kernel.name
    if wanted in symbols:
        return str(wanted)
    found = [symbol for symbol in symbols if not wanted or _is_called(symbol, wanted)]
    if len(found) == 1:
        return found[0]
    if not symbols and kernel.is_ptx:
        raise LabkitError(f"{kernel.file} is not PTX, or has no kernel: there is no `.entry` in it")
    if not symbols:
        raise LabkitError(
            f"{kernel.file} has no kernel. If it is a template, name it with its arguments, "
            f"such as {(wanted or 'scale').partition('<')[0]}<float>"
        )
    names = [cpp_name(symbol) for symbol in found or symbols]
    if found:
        choices = names if len(set(names)) == len(names) else found  # overloads differ only in their symbols
        raise LabkitError(f"{kernel.file} has several kernels; name one of: {', '.join(choices)}")
    raise LabkitError(f"{kernel.file} has no kernel named {wanted!r}; it has: {', '.join(names)}")


def _is_called(symbol: str, wanted: str) -> bool:
    """Namespaces may be left out, and so may a template's arguments."""
    name = cpp_name(symbol)
    return f"::{_spelling(name if '<' in wanted else name.partition('<')[0])}".endswith(
        f"::{_spelling(wanted)}"
    )


def _spelling(name: str) -> str:
    """One way to write it: with no spaces, no suffix on a number, and `unsigned` for `unsigned int`."""
    name = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name)
    return re.sub(r"\s+", "", re.sub(r"\b(unsigned|short|long)\s+int\b", r"\1", name))
