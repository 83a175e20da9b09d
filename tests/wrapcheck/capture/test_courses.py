"""Launchers that would take another course, or hand over other values, beside a GPU. None may pass."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import labkit
from labkit import Tensor

cp = pytest.importorskip("cupy")
triton = pytest.importorskip("triton", reason="needs Triton: run `make frameworks`")
torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
tl = triton.language

RAW = cp.RawModule(
    code="""extern "C" __global__ void rows(char* x, int cols) { x[(int)blockIdx.x * cols] = 1; }
    extern "C" __global__ void flat(char* x, int n) { if (blockIdx.x * 32LL < n) x[blockIdx.x * 32LL] = 1; }
    extern "C" __global__ void wide(char* x, int cols) { x[(long long)blockIdx.x * cols] = 1; }"""
)


@triton.jit
def look_up(table, codes, SCALE: tl.constexpr):
    tl.store(table + tl.load(codes + tl.arange(0, 2)) * SCALE, 1)


@triton.autotune([triton.Config({"STEP": 2**24}), triton.Config({"STEP": 1})], key=[])
@triton.jit
def count_up(codes, STEP: tl.constexpr):
    tl.store(codes + tl.arange(0, 2), tl.arange(0, 2) * STEP)


def empty(*shape, dtype=torch.int8):
    return torch.empty(shape, dtype=dtype, device="cuda")


def use(codes, scale=128):
    look_up[(1,)](empty(2**33), codes, scale)


def zeros():
    return torch.zeros(2, dtype=torch.int32, device="cuda")


def raw(name, blocks, x, number):
    RAW.get_function(name)((blocks,), (1,), (x, np.int32(number)))


def report_of(launcher):
    with labkit.checking() as checked:
        launcher()
    return checked.report


def cut_down_by_torch():
    use(torch.tensor([0, 2**32 + 7], device="cuda").int(), 1)


def cut_down_by_numpy():
    x = cp.empty((2**20 + 1, 4096), "int8")
    raw("flat", x.size // 32, x, np.prod(x.shape))


def in_a_thread():
    codes = zeros()
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(codes.fill_, [2**24]))
    use(codes)


def asks_cupy_and_goes_on():
    with contextlib.suppress(Exception):
        cp.cuda.runtime.getDeviceProperties(99)
    use(zeros())


def under_autocast():
    with torch.autocast("cuda"):
        use(zeros())


def after_a_convolution():
    image = empty(1, 2, 4, 4, dtype=torch.float32).to(memory_format=torch.channels_last)
    torch.nn.functional.conv2d(image, empty(2, 2, 1, 1, dtype=torch.float32))
    use(zeros())


@pytest.mark.filterwarnings("ignore:.*autocast")
@pytest.mark.parametrize(
    ("launcher", "said"),
    [
        (cut_down_by_torch, "4,294,967,303 does not fit in int32"),
        (cut_down_by_numpy, "what 32 bits leave"),
        (in_a_thread, "starts a thread"),
        (asks_cupy_and_goes_on, "part of CuPy"),
        (under_autocast, "autocast"),
        (after_a_convolution, "other strides"),
    ],
)
def test_it_is_inconclusive_and_says_why(launcher, said):
    report = report_of(launcher)
    assert report.verdict == "inconclusive" and said in report.message


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU would answer")
def test_a_question_for_the_gpu_cannot_be_caught():
    def launcher():
        with contextlib.suppress(Exception):
            torch.cuda.mem_get_info()
        use(zeros())

    assert report_of(launcher).verdict == "inconclusive"


def test_a_side_that_equals_what_is_left_of_the_size_is_no_doubt():
    assert report_of(
        lambda: raw("wide", 2**20 + 1, cp.empty((2**20 + 1, 4096), "int8"), 4096)
    ).evidence.proved


@pytest.mark.parametrize("scale", [3, 4])
def test_arithmetic_on_bytes_wraps(scale):
    (finding,) = report_of(lambda: use(labkit.stand_in(Tensor(2, "uint8", 200)), scale)).findings
    assert (finding.exact, finding.machine, finding.bits) == (200 * scale, 200 * scale % 256, 8)


def test_a_value_that_is_widened_with_another_sign_is_told_as_itself():
    source = "__global__ void k(float* x, const unsigned* at) { x[(int)*at] = 1; }"
    launch = labkit.Launch(1, 1, {"x": Tensor(2**32), "at": Tensor(1, "uint32", 3 * 10**9)})
    assert labkit.check_kernel(source, launch).findings[0].exact == 3 * 10**9


def test_a_shape_that_is_assigned_is_worked_out():
    def launcher():
        x = cp.empty(2**31 + 256, "int8")
        x.shape = (-1, 128)
        raw("rows", len(x.view()), x, 128)

    assert report_of(launcher).verdict == "bug"


def test_each_table_that_an_autotuner_may_leave_is_tried():
    def launcher():
        count_up[(1,)](codes := empty(2, dtype=torch.int32))
        use(codes)

    report = report_of(launcher)
    assert report.verdict == "bug" and "STEP=16777216" in report.cautions[0]


def test_a_change_before_the_block_is_seen_in_inference_mode():
    with torch.inference_mode():
        codes = labkit.stand_in(Tensor(2, "int32", 3))
        codes += 2**24
    assert report_of(lambda: use(codes)).verdict == "inconclusive"


def test_a_range_can_be_overwritten_and_a_type_is_cuda_s():
    def launcher():
        codes = labkit.stand_in(Tensor((2, 2), "int32", range=(0, 5)))
        codes.t().copy_(torch.full((2, 2), 2**24, dtype=torch.int32))
        assert codes.type() == "torch.cuda.IntTensor"
        use(codes)

    assert report_of(launcher).verdict == "bug"
