"""Gives every source the standard integer names, such as int64_t and INT_MAX, with no include.

Each compiler puts `header(kernel)` before the source, as the file `NAME`.
"""

import re

from wrapcheck.frontend.source import Kernel, tokens

NAME = "standard_integers.h"
_SIZED = {8: "char", 16: "short", 32: "int", 64: "long long"}  # as in NVIDIA's <cuda/std/cstdint>
_FAMILIES = {f"int{kind}{bits}": bits for bits in _SIZED for kind in ("", "_least", "_fast")} | {
    "intptr": 64,
    "intmax": 64,
}
_TYPES = {
    **{f"{name}_t": f"signed {_SIZED[bits]}" for name, bits in _FAMILIES.items()},
    **{f"u{name}_t": f"unsigned {_SIZED[bits]}" for name, bits in _FAMILIES.items()},
    "size_t": "decltype(sizeof 0)",
    "ptrdiff_t": "decltype((char*)0 - (char*)0)",
}


def _limits(signed: str, unsigned: str, bits: int) -> dict[str, str]:
    top, wide = 2 ** (bits - 1) - 1, "LL" * (bits == 64)
    return {
        f"{signed}_MAX": f"{top}{wide}",
        f"{signed}_MIN": f"(-{top}{wide} - 1)",
        f"{unsigned}_MAX": f"{2 * top + 1}{'U' * (bits >= 32)}{wide}",
    }


_RANGES = [
    *((name.upper(), f"U{name.upper()}", bits) for name, bits in _FAMILIES.items()),
    *(("SCHAR", "UCHAR", 8), ("SHRT", "USHRT", 16), ("INT", "UINT", 32), ("LLONG", "ULLONG", 64)),
    ("PTRDIFF", "SIZE", 64),
]
_MACROS = {name: f" {value}" for row in _RANGES for name, value in _limits(*row).items()} | {
    **{"ULONG_MAX": " (~0UL)", "LONG_MAX": " ((long)(~0UL >> 1))", "LONG_MIN": " (-(long)(~0UL >> 1) - 1)"},
    **{"INT64_C": "(n) n##LL", "UINT64_C": "(n) n##ULL", "INT32_C": "(n) n", "UINT32_C": "(n) n##U"},
    "CHAR_BIT": " 8",
}
# In code with one space between its tokens: a macro, or an alias or a constant with its value.
_DEFINED = re.compile(r"(?<=# define )\w+|\b\w+(?= = (?!=))")
_TYPEDEF = re.compile(r"\btypedef [^;]*;")


def header(kernel: Kernel) -> str:
    """The names that the source uses. Those that it defines for itself are left to it."""
    words = [word for text in (*kernel.texts.values(), *kernel.defines) for word in tokens(text)]
    used, code = set(words), " ".join(words)
    own = {define.partition("=")[0] for define in kernel.defines} | set(_DEFINED.findall(code))
    own |= {
        name
        for line in _TYPEDEF.findall(code)
        for name in re.findall(r"(\w+) [,;]", re.sub("<.*>", "", line))
    }
    types = {name: f"typedef {meaning} {name};" for name, meaning in _TYPES.items() if name in used}
    in_std = [line for name, line in types.items() if name not in own or "namespace std" not in code]
    return "\n".join(
        [
            *(line for name, line in types.items() if name not in own),
            *([f"namespace std {{ {' '.join(in_std)} }}"] if "std" in used else []),
            *(f"#define {name}{value}" for name, value in _MACROS.items() if name in used - own),
            "",
        ]
    )
