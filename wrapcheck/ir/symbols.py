"""The C++ name of a symbol."""

import re
from functools import lru_cache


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
