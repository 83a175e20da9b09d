"""On a real GPU. LABKIT_TEST_FAULTS sets how many faults in a row are tried (default 50)."""

import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from wrapcheck import gpu, is_device_array
from wrapcheck.frontend import Kernel, compile_kernel
from wrapcheck.gpu.card import call
from wrapcheck.model.dtypes import DTYPES, FLOAT8
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Expect, Struct, Tensor
from wrapcheck.model.report import Answer, Span

pytestmark = pytest.mark.gpu

N = 2**31 + 2**27 + 3
EACH = "for (long long i = blockIdx.x * 256ll + threadIdx.x; i < n; i += gridDim.x * 256ll)"
POKE = "(float* y, long long at) { y[at] = 1; }"
ONE = {"y": Expect(lambda i: 1)}


def copy(job, x, body="y[i] = x[i];", expect=None, **more):
    word = {1: "char", 2: "short", 4: "int", 8: "long long"}[x.dtype.itemsize]
    source = f"(const {word}* x, {word}* y, long long n) {{ {EACH} {{ {body} }} }}"
    args = {"x": x, "y": Tensor(x.size, x.dtype), "n": x.size}
    return job(source, args, {"y": expect or Expect(x.wide)}, grid=4096, **more)


def poke(job, at, size=1000, **more):
    return job(POKE, {"y": Tensor(size), "at": at}, **({"grid": 1, "block": 1} | more))


def spans(measurement, name="y"):
    return next(tensor.spans for tensor in measurement.tensors if tensor.name == name)


def children():
    return pytest.importorskip("psutil").Process().children(recursive=True)


def free_memory():
    pytest.importorskip("cupy").cuda.Device().use()
    return call("cuMemGetInfo")[0]


def test_looking_at_the_card_creates_no_context():
    script = (
        "from wrapcheck.gpu import card; assert card.device().memory > 1e9;"
        "assert card.call('cuDevicePrimaryCtxGetState', 0)[1] == 0"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_right_wrong_and_unwritten_are_told_apart_to_the_element(job):
    jobs = []
    for size in (1000, 3_000_000):
        x = Tensor(size, "float16", "pattern")
        jobs += [copy(job, x), copy(job, x, "if (i < n - 100) y[i] = i == 7 ? 0 : x[i];")]
    done = gpu.measure(jobs)
    for size, right, wrong in zip((1000, 3_000_000), done[::2], done[1::2], strict=True):
        assert (right.outcome, spans(right)) == ("ok", (Span(0, size, "right"),))
        assert (wrong.outcome, wrong.first_bad) == ("wrong", ("y", 7, "wrong"))
        parts = [(0, 7, "right"), (7, 8, "wrong"), (8, size - 100, "right"), (size - 100, size, "unwritten")]
        assert spans(wrong) == tuple(Span(*part) for part in parts)


def test_every_dtype_is_filled_and_compared(job):
    tensors = [Tensor(300_000, dtype, "pattern", set={5: 1}) for dtype in DTYPES if dtype not in FLOAT8]
    jobs = [copy(job, x, "if (i != 9) y[i] = x[i];", Expect(x.at)) for x in tensors]
    for done in gpu.measure(jobs):
        assert spans(done) == (Span(0, 9, "right"), Span(9, 10, "unwritten"), Span(10, 300_000, "right"))


def test_formulas_give_numpy_s_values(job, formulas):
    index, jobs = np.arange(300_000), []
    for formula in formulas:
        with np.errstate(all="ignore"):
            want = Tensor.of(formula(index % 1000).astype(np.float64))
        x = Tensor(index.size, "float64", lambda i, f=formula: f(i % 1000))
        jobs.append(copy(job, x, expect=Expect(want.at, rtol=1e-12)))
    assert [one.outcome for one in gpu.measure(jobs)] == ["ok"] * len(formulas)


@pytest.mark.parametrize("dtype", ["bool", "bfloat16"])
def test_formulas_take_cupy_arrays(dtype):
    import cupy

    values = np.arange(300).astype(dtype)
    for fill in ("pattern", 1, values):
        tensor, index = Tensor(300, dtype, fill, set={5: 1}), cupy.arange(300)
        assert tensor.wide(index).get().tolist() == tensor.wide(np.arange(300)).tolist()
    assert Expect(tensor.wide).matches(index, tensor.at(index)).get().all()


def test_arrays_and_formulas_that_only_numpy_can_run(job):
    values = np.random.default_rng(0).random(300_000, np.float32)
    fills = values, lambda i: values[i], np.vectorize(math.sqrt)
    assert [one.outcome for one in gpu.measure([copy(job, Tensor(300_000, fill=f)) for f in fills])] == [
        "ok"
    ] * 3
    with pytest.raises(LabkitError, match="the fill of x raised ZeroDivisionError"):
        gpu.measure([copy(job, Tensor(10, fill=lambda i: 1 / 0))])


def test_strays_and_crashes_then_the_next_job_works(job):
    trap = job("(float* y) { __trap(); }", {"y": Tensor(1)}, {"y": Expect(lambda i: 1, accumulated=True)})
    jobs = [
        poke(job, 999, 999),
        poke(job, -1),
        poke(job, 1000),
        trap,
        poke(job, 0, 1, expect=ONE),
        poke(job, 0),
    ]
    after, before, fault, crash, right, unchecked = gpu.measure(jobs)
    assert (after.outcome, after.tensors[0].strays) == ("out_of_bounds", (999,))
    assert (before.outcome, before.tensors[0].strays) == ("out_of_bounds", (-1,))
    assert fault.outcome == "out_of_bounds" and "ILLEGAL_ADDRESS" in fault.message
    assert (crash.outcome, crash.answer) == ("crash", Answer("y", None, 1))
    assert (right.outcome, unchecked.outcome) == ("ok", "unknown")


def test_refused_launches(job):
    flag = job("(bool* y) {}", {"y": Tensor(1, "bool", 1)}, {"y": Expect(lambda i: False, accumulated=True)})
    jobs = [poke(job, 0, grid=grid) for grid in (0, -5, 2**31, (1, 65536))]
    jobs += [poke(job, 0, shared=2**20), replace(flag, launch=replace(flag.launch, grid=0))]
    *refused, huge, shared, answered = gpu.measure(
        [*jobs, poke(job, 0, grid=2**32 + 5), poke(job, 0, shared=60_000), flag]
    )
    assert all(one.outcome == "launch_failed" and "CUDA_ERROR_INVALID" in one.message for one in refused)
    assert (huge.outcome, shared.outcome, answered.outcome) == ("launch_failed", "unknown", "wrong")
    assert refused[-1].answer == answered.answer == Answer("y", True, False)


def test_a_timeout_is_unknown_and_leaves_nothing(job):
    slow = job("(float* y) { for (long long t = clock64(); clock64() - t < 40e9;) {} }", {"y": Tensor(2**28)})
    before = free_memory()
    late, right = gpu.measure([slow, poke(job, 0, 1, expect=ONE)], timeout=4)
    assert (late.outcome, right.outcome) == ("unknown", "ok") and "running the kernel" in late.message
    assert not children() and before - free_memory() < 2**26


def test_faults_in_a_row_leave_nothing(job):
    count, before = int(os.environ.get("LABKIT_TEST_FAULTS", "50")), free_memory()
    done = gpu.measure([poke(job, -(2**31), 2**28)] * count)
    assert [one.outcome for one in done] == ["out_of_bounds"] * count
    assert not children() and before - free_memory() < 2**26


def test_a_repeated_input_is_exact_and_stays_under_the_cap(job):
    x = Tensor(N, "float16", "pattern", set={2**31: 7, 2**31 + 1: np.nan, N - 1: 8}, offset=3)
    plain = Expect(Tensor(N, "float16", "pattern").wide)
    right, wrong = gpu.measure([copy(job, x), copy(job, x, expect=plain)], memory_cap=7 * 10**9)
    assert right.outcome == "ok" and 2 * N < right.bytes_used < gpu.bytes_needed(copy(job, x))
    assert [span.start for span in spans(wrong)] == [0, 2**31, 2**31 + 2, N - 1]


def test_without_guards_a_wrapped_store_damages_the_neighbour(job):
    # The debug build: the optimiser unrolls this loop, and then narrows only every fourth index.
    wrapping = copy(job, Tensor(N, "float16", "pattern"), "y[(int)i] = x[i];", debug=True)
    (done,) = gpu.measure([wrapping], guards=False)
    assert done.outcome == "wrong"
    assert spans(done, "neighbour") == (Span(0, N - 2**31, "wrong"), Span(N - 2**31, 2**31, "right"))
    assert spans(done) == (Span(0, 2**31, "right"), Span(2**31, N, "unwritten"))


def test_the_debug_build_is_not_optimised(job):
    source = """(const short* x, short* y, int c, int hw) {
      int p = blockIdx.x * blockDim.x + threadIdx.x;
      if (p >= hw) return;
      int off = 0;
      for (int k = 0; k < c; ++k, off += hw) y[off + p] = x[off + p];
    }"""
    hw = 721_420_288
    args = {"x": Tensor((3, hw), "int16"), "y": Tensor((3, hw), "int16"), "c": 3, "hw": hw}
    debug = job(source, args, grid=hw // 256, types={"c": "int32", "hw": "int32"}, debug=True)
    assert gpu.measure([debug])[0].outcome == "out_of_bounds"
    builds = [gpu.raw_kernel(debug.kernel, flag) for flag in (True, False)]
    assert builds[0].num_regs != builds[1].num_regs


def test_structs_templates_headers_and_ptx(job, tmp_path):
    header = "#include <cuda_fp16.h>\n#include <cstdint>\nstruct V { char c; float* y; int64_t n[2]; };"
    (tmp_path / "v.cuh").write_text(header, encoding="utf-8")
    body = "__global__ void k(V v, __half h) { *v.y = v.c + v.n[1] * __half2float(h) + T(ONE); }"

    def kernel(source, name):
        return Kernel.from_text(
            f'#include "v.cuh"\n{source}', name, defines=["ONE=1"], include_dirs=[tmp_path]
        )

    template = kernel(f"template <class T> {body}", "k<int>")
    kernels = [template, *(kernel(f"using T = int; namespace {ns} {{ {body} }}", "k") for ns in ("", "ns"))]
    kernels.append(Kernel.from_text(compile_kernel(template).ptx("debug").text, file="k.ptx"))
    args = {"v": Struct({"c": ("int8", 3), "y": Tensor(1), "n": ("int64", [0, 10])}), "h": 0.5}
    expect, types = {"v.y": Expect(lambda i: 9)}, {"v": 32, "h": "float16"}
    done = gpu.measure([job(one, args, expect, grid=1, block=1, types=types) for one in kernels])
    assert [one.outcome for one in done] == ["ok"] * 4
    assert gpu.from_raw_kernel(gpu.raw_kernel(template)) == template


def test_launching_here_on_the_caller_s_arrays(job):
    import cupy

    source = f"(const float* x, float* y, long long n) {{ {EACH} y[i] = x[i]; }}"
    with cupy.cuda.Stream(non_blocking=True):
        y = cupy.zeros(300_000, np.float32)
        gpu.launch_here(job(source, {"x": Tensor(y.size, fill="arange", offset=1), "y": y, "n": y.size}))
        assert is_device_array(y) and (y.get() == np.arange(y.size)).all()
    with pytest.raises(LabkitError, match="contiguous"):
        gpu.launch_here(job(source, {"x": y, "y": y[::2], "n": 1}))
    with pytest.raises(LabkitError, match=r"grid\.x is 0"):
        gpu.launch_here(job(source, {"x": y, "y": y, "n": 1}, grid=0))


def test_the_sanitizer_sees_a_stray_write(job):
    clean = gpu.sanitize(poke(job, 999))
    if clean is None:
        pytest.skip("needs compute-sanitizer")
    assert (clean, gpu.sanitize(poke(job, 1000))) == ("0 errors", "invalid __global__ write")
    assert not children()
