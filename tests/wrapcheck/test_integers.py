"""The standard integer names work in every source, and a source may still define its own."""

import numpy as np
import pytest

from wrapcheck import Kernel, Launch
from wrapcheck.check.arrays import execute

VALUES = {
    "sizeof(int64_t) + sizeof(uint8_t)": 9,
    "uint64_t(1) << 40": 2**40,
    "std::int64_t(INT32_MAX) + 1": 2**31,
    "std::uint32_t(-1)": 2**32 - 1,
    "UINT_MAX + 1": 0,
    "UINT32_MAX": 2**32 - 1,
    "INT_MIN": -(2**31),
    "INT64_MAX": 2**63 - 1,
    "INT64_C(1) << 33": 2**33,
    "SIZE_MAX / 4": 2**62 - 1,
    "std::size_t(3) + ptrdiff_t(-1) + sizeof(uintptr_t) + sizeof(int_fast64_t)": 18,
    "INT8_MIN + UINT16_MAX": 65407,
    "LONG_MAX == (sizeof(long) == 8 ? LLONG_MAX : INT_MAX)": 1,
}


def values(above, expressions):
    body = "".join(f"out[{k}] = {expression};" for k, expression in enumerate(expressions))
    out = np.zeros(len(expressions), np.int64)
    execute(
        Kernel.from_text(f"{above}\n__global__ void k(long long* out) {{ {body} }}"),
        Launch(1, 1, {"out": out}),
        debug=True,
    )
    return out.tolist()


@pytest.mark.parametrize(
    "above",
    [
        "",
        "#include <cstdint>\n#include <climits>",
        "#include <stdint.h>",
        "#include <cuda_fp16.h>",
        "using namespace std;",
        "// typedef int int64_t;",
    ],
)
def test_the_names_work_with_or_without_an_include(above):
    assert values(above, VALUES) == list(VALUES.values())


@pytest.mark.parametrize(
    ("above", "expression", "value"),
    [
        ("typedef long int64_t;", "sizeof(int64_t) == sizeof(long)", 1),
        ("typedef short int64_t, other;", "sizeof(int64_t) + sizeof(uint64_t) + sizeof(std::int64_t)", 18),
        ("using uint32_t = unsigned long long;", "sizeof(uint32_t)", 8),
        ("#define int64_t long long", "sizeof(int64_t)", 8),
        ("namespace std { typedef short int64_t; }", "sizeof(std::int64_t)", 2),
        ("typedef int64_t index;", "sizeof(index)", 8),
        ("template <class A, class B> struct P { A a; }; typedef P<int64_t, int> p;", "sizeof(p)", 8),
        ("using index = uint64_t;", "sizeof(index)", 8),
        ("constexpr int INT_MAX = 7;", "INT_MAX", 7),
        ("enum { UINT_MAX = 5 };", "UINT_MAX + (INT_MAX == 1)", 5),
        ("#ifndef INT_MAX\n#define INT_MAX 3\n#endif", "INT_MAX", 3),
    ],
)
def test_a_source_keeps_its_own_definitions(above, expression, value):
    assert values(above, [expression]) == [value]
