"""The C++ name of a symbol."""

import re
from functools import lru_cache

STUB = "__device_stub__"


@lru_cache(maxsize=4096)
def cpp_name(symbol: str) -> str:
    """`_ZN2ns5scaleIfEEvPT_` is `ns::scale<float>`."""
    if static := re.match(r"__nv_static_(\d+)_", symbol):  # with -rdc, the file's name goes first
        symbol = symbol[static.end() + int(static[1]) + 1 :]
    if not symbol.startswith("_Z"):
        return symbol
    import demangle

    try:
        name: str = demangle.signature(symbol.partition("__intern__")[0], language="itanium").qualified_name
    except demangle.DemanglingError:
        return symbol
    return re.sub(r"(\(anonymous namespace\)|\b_INTERNAL_\w+)::", "", name)


def kernel_of_stub(symbol: str) -> str:
    """Host code calls a kernel through a stub, whose symbol differs only in that prefix to its name."""
    before, found, after = symbol.partition(STUB)
    if not (found and symbol.startswith("_Z")):
        return before + after
    # The prefix follows the length of the whole name, which may follow a namespace that ends in a digit.
    at = 2
    while part := re.compile(r"\d+").search(symbol, at):
        if part.end() == len(before):
            return f"{symbol[: part.start()]}{int(part[0]) - len(STUB)}{after}"
        at = part.end() + int(part[0])
    return symbol
