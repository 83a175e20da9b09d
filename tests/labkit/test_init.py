"""`labkit kernels` and `labkit init`."""

import json
from pathlib import Path

import pytest

import labkit
from labkit import cli
from wrapcheck import Kernel
from wrapcheck.frontend.names import find_entry

SOURCE = """\
struct Base { int rank; };
struct Pair { float* data; long long size; };
struct Params : Base { Pair pairs[2]; int strides[3]; void* extra[2]; union { char tag; int code; }; };
__constant__ float taps[4];
namespace ns { __global__ void walk(Params p, const float* __restrict__ x, int) {
    extern __shared__ float tile[];
    tile[0] = taps[0] * x[p.rank];
} }
__global__ void walk(int* x) {}
__global__ void twin(int* x) {}
__global__ void twin(float* x) {}
template <class T> __global__ void scale(T* x) {}
"""
PYTHON = """\
@triton.jit
def helper(x): ...
@triton.jit
def x(y): ...
@triton.autotune(configs=[], key=[])
@triton.jit(debug=True)
def outer(x): helper(x)
raw = cupy.RawKernel(code, "raw")
raise SystemExit
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("k.cu").write_text(SOURCE, encoding="utf-8")
    Path("k.py").write_text(PYTHON, encoding="utf-8")

    def run(*words, status=0):
        assert cli.main(list(words)) == status
        return capsys.readouterr()[status == 2]

    return run


def test_each_listed_name_finds_its_kernel(run, either_compiler):
    names = run("kernels", "k.cu").splitlines()
    assert sorted(names) == ["_Z4twinPf", "_Z4twinPi", "ns::walk", "scale<...>", "walk"]
    for name in (name.replace("...", "float") for name in names):
        assert json.loads(run("init", "k.cu", "--kernel", name))["kernel"] == name
    assert "template arguments" in run("init", "k.cu", "--kernel", "scale<...>", status=2)
    assert "several kernels" in run("init", "k.cu", status=2)


def test_templates_are_told_apart_by_namespace_and_found_through_a_macro(run):
    source = """#define KERNEL __global__ void
    namespace fwd { template <class T> KERNEL k(T* x) {} template KERNEL k<long>(long*); }
    namespace bwd { template <class T> KERNEL k(T* x) {} }
    KERNEL k(int) {}
    template <class T> KERNEL k(T* x) {}"""
    Path("k.cu").write_text(source, encoding="utf-8")
    assert sorted(run("kernels", "k.cu").split()) == ["bwd::k<...>", "fwd::k<long>", "k", "k<...>"]


def test_a_template_is_listed_whatever_its_head_and_beside_its_specialisations(run):
    source = """template <class T, int N = (3 > 2), class = decltype(T{})> __global__ void odd(T* x) {}
    template <class T> __attribute__((global)) void spelt(T* x) {}
    template <class T> __global__ void k(T* x) {}
    template <> __global__ void k<char>(char* x) {}
    template <> __global__ void k(int* x) {}"""
    Path("k.cu").write_text(source, encoding="utf-8")
    assert set(run("kernels", "k.cu").split()) == {"odd<...>", "spelt<...>", "k<...>", "k<char>", "k<int>"}


def test_a_template_that_a_macro_defines_is_listed(run):
    header = "#define ONE(name) template <class T> __global__ void name##_kernel(T* x) {}"
    source = '#include <cuda_fp16.h>\n#include "one.h"\n#define BOTH(a, b) ONE(a) ONE(b)\nBOTH(add, mul)'
    Path("one.h").write_text(header, encoding="utf-8")
    Path("k.cu").write_text(source, encoding="utf-8")
    assert run("kernels", "k.cu").split() == ["add_kernel<...>", "mul_kernel<...>"]


def test_a_constant_with_a_default_is_asked_for_unless_it_is_const(run):
    source = """struct Cfg { int stride = 1; }; __constant__ Cfg cfg; __constant__ const int table[] = {1, 2};
    __global__ void k(char* x) { x[cfg.stride * table[threadIdx.x]] = 1; }"""
    Path("k.cu").write_text(source, encoding="utf-8")
    assert [constant["name"] for constant in json.loads(run("init", "k.cu"))["constants"]] == ["cfg"]


def test_an_instance_answers_to_the_standard_integer_names():
    text = ".entry _Z1kIlhEvv .entry _Z1kIihEvv"
    assert find_entry(Kernel("", "k<std::int64_t, uint8_t>"), text) == "_Z1kIlhEvv"


def test_a_python_file_is_listed_without_being_run(run):
    assert json.loads(run("kernels", "k.py", "--json")) == ["x", "outer", "raw"]


def test_the_blanks_are_refused_until_the_last_is_filled(run):
    text = run("init", "k.cu", "--kernel", "ns::walk")
    struct, x, unnamed = json.loads(text)["args"]
    assert [field["name"] for field in struct["fields"]] == [
        *("rank", "pairs[0]", "pairs[1]", "strides", "extra[0]", "extra[1]", "code")
    ]
    assert (x["name"], x["dtype"], unnamed["comment"]) == ("x", "float32", "int")
    with pytest.raises(labkit.LabkitError, match=r"sizes.n, grid, block, shared, p.rank.value, .* more"):
        labkit.check_kernel("k.cu", json.loads(text))
    text = text.replace('"?", "comment": "int[3]"', '[1, 2, 3], "comment": ""').replace('"vary": "n",', "")
    text = (
        text.replace('"dtype": "?"', '"dtype": "float32"')
        .replace('["?"]', "[4]")
        .replace('"shared": "?"', '"shared": 4')
    )
    with pytest.raises(labkit.LabkitError, match=r"launch: taps\.fill$"):
        labkit.check_kernel("k.cu", json.loads(text.replace('"?"', "1", text.count('"?"') - 1)))
    assert labkit.check_kernel("k.cu", json.loads(text.replace('"?"', "1"))).evidence.proved
