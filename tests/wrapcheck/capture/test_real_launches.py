"""A kernel logs its grid and its arguments. What is caught must be what a real launch logs."""

import numpy as np
import pytest

import labkit
from labkit import Tensor

triton = pytest.importorskip("triton", reason="needs Triton: run `make frameworks`")
torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
cp = pytest.importorskip("cupy")
tl = triton.language

SOURCE = r"""
template <class Size>
__global__ void note(long long* log, const float* a, const float* b, Size n, double d, float f, bool flag) {
    if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z) return;
    log[0] = gridDim.x, log[1] = gridDim.y, log[2] = gridDim.z;
    log[3] = blockDim.x, log[4] = blockDim.y, log[5] = blockDim.z;
    log[6] = b - a, log[7] = n, log[8] = d * 8, log[9] = f * 8, log[10] = flag, log[11] = TAG;
}"""
NAMES = ["note<int>", "note<long long>", "note<unsigned>"]
MODULE = cp.RawModule(code=SOURCE, options=("-DTAG=7",), name_expressions=NAMES)


def with_cupy(name, grid, block, view, size):
    def run(log):
        x = cp.zeros((6, 10), cp.float32)
        args = log, x, view(x), size(view(x)), 1.5, np.float32(-2.25), True
        MODULE.get_function(name)(grid, block, args)

    return run


@triton.heuristics({"EVEN": lambda args: args["n"] % 2 == 0})
@triton.jit
def note(log, a, b, n, stride, f, flag, EVEN: tl.constexpr, BLOCK: tl.constexpr):
    if tl.program_id(0) + tl.program_id(1) + tl.program_id(2) == 0:
        for axis in tl.static_range(3):
            tl.store(log + axis, tl.num_programs(axis))
        tl.store(log + 3, tl.extra.cuda.num_threads())
        tl.store(log + 4, BLOCK)
        tl.store(log + 5, EVEN)
        tl.store(log + 6, (b.to(tl.int64) - a.to(tl.int64)) // 4)
        tl.store(log + 7, n)
        tl.store(log + 8, stride)
        tl.store(log + 9, f * 8)
        tl.store(log + 10, flag)
        tl.store(log + 11, (n + tl.program_id(0)).dtype.primitive_bitwidth)


tuned = triton.autotune([triton.Config({"BLOCK": 32}, num_warps=2)], key=["n"])(note)


def with_triton(kernel, grid, view, n, **options):
    def run(log):
        x = torch.zeros(6, 10, device="cuda")
        kernel[grid](log, x, view(x), n, view(x).stride(0), -2.25, True, **options)

    return run


def by_block(meta):
    return triton.cdiv(1000, meta["BLOCK"]), 2


LAUNCHES = {
    "cupy, a slice": (
        with_cupy(NAMES[0], (5,), (64,), lambda x: x[2:, 3:], lambda v: np.int32(v.size)),
        [5, 1, 1, 64, 1, 1, 23, 28, 12, -18, 1, 7],
    ),
    "cupy, a Python int for an int": (
        with_cupy(NAMES[0], (2, 3), (4, 2, 2), lambda x: x.T[4], lambda v: v.strides[0]),
        [2, 3, 1, 4, 2, 2, 4, 40, 12, -18, 1, 7],
    ),
    "cupy, 64 bits": (
        with_cupy(NAMES[1], (2, 3, 4), (1,), lambda x: x[::-1], lambda v: 2**40 + v.size),
        [2, 3, 4, 1, 1, 1, 50, 2**40 + 60, 12, -18, 1, 7],
    ),
    "cupy, an empty grid": (
        with_cupy(NAMES[2], (0,), (32,), lambda x: x.reshape(3, 20)[1], lambda v: np.uint32(2**31 + 1)),
        [1, 1, 1, 32, 1, 1, 20, 2**31 + 1, 12, -18, 1, 7],
    ),
    "triton, a slice": (
        with_triton(note, (5,), lambda x: x[2:, 3:], 48, BLOCK=16),
        [5, 1, 1, 128, 16, 1, 23, 48, 10, -18, 1, 32],
    ),
    "triton, a stride of 1 and 64 bits": (
        with_triton(note, (2, 3, 4), lambda x: x.t()[4:], 2**31 + 1, BLOCK=8, num_warps=8),
        [2, 3, 4, 256, 8, 0, 4, 2**31 + 1, 1, -18, 1, 64],
    ),
    "triton, tuned": (
        with_triton(tuned, by_block, lambda x: x.view(3, 20)[1:], 2**31 - 1),
        [32, 2, 1, 64, 32, 0, 20, 2**31 - 1, 20, -18, 1, 32],
    ),
}


def agrees(name, logged):
    with labkit.checking(reference={"log": np.array(logged).__getitem__}) as checked:
        arrays = "cupy" if "cupy" in name else "torch"
        LAUNCHES[name][0](labkit.stand_in(Tensor(12, "int64", -1), arrays, "log"))
    assert checked.report.evidence.reference and checked.report.verdict != "inconclusive"
    return checked.report.verdict == "clean"


@pytest.mark.parametrize("name", LAUNCHES)
def test_a_caught_launch_logs_what_was_worked_out_on_paper(name):
    right = LAUNCHES[name][1]
    assert agrees(name, right)
    assert not agrees(name, [right[0] + 1, *right[1:]])


@pytest.mark.gpu
@pytest.mark.parametrize("name", LAUNCHES)
def test_a_real_launch_logs_the_same_before_and_after_a_check(name):
    if "triton" in name and not torch.cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")

    def real():
        log = cp.full(12, -1, cp.int64) if "cupy" in name else torch.full((12,), -1, device="cuda")
        LAUNCHES[name][0](log)
        return log.tolist()

    logged = real()
    print(name, logged)
    assert agrees(name, logged)
    assert real() == logged == LAUNCHES[name][1]
