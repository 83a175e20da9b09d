"""The C++ name of a symbol."""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def cpp_name(symbol: str) -> str:
    """`_ZN2ns5scaleIfEEvPT_` is `ns::scale<float>`."""
    if not symbol.startswith("_Z"):
        return symbol
    import demangle

    try:
        name: str = demangle.signature(symbol.partition("__intern__")[0], language="itanium").qualified_name
    except demangle.DemanglingError:
        return symbol
    return re.sub(r"(\(anonymous namespace\)|\b_INTERNAL_\w+)::", "", name)
