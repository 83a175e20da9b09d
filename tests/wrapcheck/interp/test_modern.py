"""Asynchronous copies, matrix loads and stores, and tensor cores."""

import numpy as np
import pytest

import labkit
from labkit import Launch, Tensor
from tests.wrapcheck.answers import assert_proved
from wrapcheck.frontend import nvrtc

pytestmark = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")

KERNEL = """extern "C" __global__ void k(const unsigned* x, unsigned* y, int step, int skew) {
    __shared__ __align__(16) unsigned tile[128];
    int lane = threadIdx.x;
    unsigned row = __cvta_generic_to_shared(tile) + lane * 16 + (blockIdx.x == 777) * skew;
    const unsigned* from = x + (int)blockIdx.x * step + lane * 4;
    unsigned a = lane, b = 0, c = 0, d = 0;
    %s
}"""
COPY = """asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" :: "r"(row), "l"(from));
    __syncthreads();"""
LOAD = """asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
        : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(row));"""
STORE = """asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
        :: "r"(row), "r"(a), "r"(b), "r"(c), "r"(d));
    __syncthreads();"""
MMA = """asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %2}, {%2}, {%2, %2};"
        : "=r"(b), "=r"(c) : "r"(a));"""
WGMMA = """asm volatile("wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%0, %1}, %2, %2, 1, 1, 1, 0, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : "+r"(b), "+r"(c) : "l"(0LL));"""
WAITS = """asm volatile("griddepcontrol.wait; fence.proxy.async; fence.acq_rel.gpu;"
        "griddepcontrol.launch_dependents;");"""


def check(body, blocks=1, step=128, skew=0, **options):
    # Each half holds its number, modulo 2^16.
    x = Tensor(blocks * step, "uint32", lambda i: 2 * i % 2**16 + (2 * i + 1) % 2**16 * 2**16)
    args = {"x": x, "y": Tensor(32, "uint32"), "step": step, "skew": skew}
    return labkit.check_kernel(KERNEL % body, Launch(blocks, 32, args), arch="compute_90a", **options)


@pytest.mark.parametrize("body", [COPY, LOAD.format(""), STORE], ids=["cp.async", "ldmatrix", "stmatrix"])
def test_an_address_is_proved_or_its_one_out_of_bounds_block_is_found(body):
    assert_proved(check(body + WAITS + "y[lane] = 1;", 10**6))
    for skew in (16, -16):
        report = check(body, 10**6, skew=skew)
        assert (report.outcome["debug"], report.findings[0].block) == ("out_of_bounds", (777, 0, 0))


def test_the_source_of_a_copy_may_wrap():
    assert_proved(check(COPY, 2**19, 4096))
    assert check(COPY, 2**19 + 1, 4096).findings[0].line == 5


@pytest.mark.parametrize("turned", [False, True])
def test_a_lane_gets_two_neighbours_of_a_row_or_of_a_column(turned):
    second = np.arange(64, 128).reshape(8, 8)
    pairs = (second.T if turned else second).reshape(32, 2)
    right = {"y": lambda i: pairs[i, 0] + pairs[i, 1] * 2**16}
    report = check(COPY + LOAD.format(".trans" * turned) + "y[lane] = b;", reference=right)
    assert report.verdict == "clean" and report.evidence.reference


def test_a_stored_matrix_lies_row_by_row():
    assert check(STORE + "y[lane] = tile[lane];", reference={"y": lambda i: i}).verdict == "clean"


@pytest.mark.parametrize("product", [MMA, WGMMA], ids=["mma", "wgmma"])
def test_a_product_may_be_stored_but_is_not_known(product):
    assert check(product + "y[lane] = b;").evidence.proved
    for report in (
        check(product + "y[b] = 1;"),
        check(product + "y[lane] = b;", reference={"y": lambda i: 0 * i}),
    ):
        assert (report.verdict, report.evidence.proved) == ("inconclusive", False)
        assert "not worked out" in report.message


def test_what_is_unsupported_is_named_in_a_sentence():
    report = check('asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(row));')
    assert report.message == (
        "The simulator cannot run the instruction mbarrier.init.shared.b64 (line 7 of kernel.cu)."
    )
