"""Skipping iterations, finding the blocks that matter, and noticing a loop that never ends."""

import numpy as np
import pytest

import labkit
from labkit import Launch, Tensor
from wrapcheck import Kernel, interp, simulate_step
from wrapcheck.check.subject import Subject


def check(body, n, x=None, grid=1, block=32, **options):
    source = f"__global__ void k(unsigned char* x, long long* out, long long n) {{\n{body}\n}}"
    args = {"x": x or Tensor(n, "uint8", "pattern"), "out": Tensor(1, "int64", "zeros"), "n": n}
    return labkit.check_kernel(source, Launch(grid, block, args), **options)


@pytest.mark.parametrize("step", [1, 7, 4096])
def test_a_skipped_loop_ends_with_the_count_that_it_would_have_had(step):
    n = 5_000_000_003
    body = f"long long trips = 0; for (long long i = 0; i < n; i += {step}) ++trips; *out = trips;"
    report = check(body, n, reference={"out": lambda i: i * 0 + -(-n // step)})
    assert report.verdict == "clean"
    assert report.evidence.trips_skipped
    assert [span.state for span in report.tensors[1].spans] == ["right"]


def test_the_iteration_at_which_an_offset_wraps_is_run():
    report = check("int at = 0;\nfor (long long t = 0; t < n / 5; ++t) {\nx[at] = 1;\nat += 5; }", 9 * 2**30)
    first = report.findings[0]
    assert (first.line, first.exact) == (5, 2**31 + 2)
    assert any("iterations skipped" in step.note for step in report.trace)


def test_nested_long_loops_are_both_skipped():
    body = "for (int r = 0; r < 70000; ++r)\nfor (int c = 0; c < 70000; ++c)\nx[r * 70000 + c] = 1;"
    assert check(body, 70000**2).outcome["debug"] == "out_of_bounds"
    assert check(body.replace("r * 70000", "r * 70000LL"), 70000**2).verdict == "clean"


def test_an_index_that_goes_round_a_ring_is_not_extrapolated():
    body = "int j = 0; for (long long t = 0; t < 3000000000LL; ++t) { x[j] = 1; j = (j + 1) % 1000; }"
    assert check(body, 1000, allow_unproved=True).verdict == "clean"


@pytest.mark.parametrize("where", [0, 12_345, 2**31, 2**32 + 77, 2**33 - 1])
def test_the_block_and_iteration_of_a_set_element_are_found(where):
    body = """for (long long i = blockIdx.x * 64LL + threadIdx.x; i < n; i += gridDim.x * 64LL)
        if (x[i]) printf("%lld", i);"""
    report = check(body, 2**33, Tensor(2**33, "uint8", set={where: 1}), grid=5000, block=64)
    assert report.printed == str(where)


def test_outputs_are_found_in_a_reversed_grid():
    body = "long long i = (gridDim.x - 1LL - blockIdx.x) * 32 + threadIdx.x; if (i < n) x[i] = i % 7;"
    right = {"x": lambda i: i % 7}
    assert check(body, 2**33, grid=2**28, reference=right).verdict == "clean"
    clamped = check(body.replace("i < n", "i < 2147483647"), 2**33, grid=2**28, reference=right)
    assert [(f.kind, f.index) for f in clamped.findings] == [("unwritten", 2**31 - 1)]


@pytest.mark.parametrize(
    "body",
    [
        "while (true) ++*out;",
        "for (unsigned i = 0; i < n; ++i) x[i] = 1;",
        "for (unsigned char c = 0; c < 300; ++c) x[c] = 1;",
    ],
)
def test_a_loop_that_repeats_itself_hangs(body):
    assert check(body, 2**32 + 5).outcome["debug"] == "hang"


def test_a_loop_that_data_ends_is_not_skipped_past_its_end():
    data = np.ones(5000, np.uint8)
    data[-1] = 0
    report = check("long long i = 0; while (x[i]) ++i; *out = i;", 5000, Tensor.of(data))
    assert (report.verdict, report.evidence.trips_skipped) == ("clean", False)


def test_a_running_total_that_steers_a_skipped_loop_is_inconclusive():
    body = "int at = 0; for (int t = 0; t < 100000000; ++t) at += x[at] % 2 + 1; *out = at;"
    assert check(body, 2**31).verdict == "inconclusive"


def test_running_out_of_steps_is_inconclusive(monkeypatch):
    monkeypatch.setattr("wrapcheck.interp.engine.MAX_STEPS", 2000)
    report = check("while (*(volatile long long*)out == 0) {}", 1)
    assert (report.verdict, report.outcome["debug"]) == ("inconclusive", "unknown")


def test_threads_meet_at_barriers_in_different_branches():
    body = """__shared__ int s[64]; int t = threadIdx.x;
    if (t < 32) { s[t] = 1; asm volatile("barrier.sync 0;" ::: "memory"); x[t] = s[63]; }
    else { s[t] = 2; asm volatile("barrier.sync 0;" ::: "memory"); x[t] = s[0]; }"""
    assert check(body, 64, block=64, reference={"x": lambda i: 2 - i // 32}).verdict == "clean"


def test_a_few_overflowing_blocks_are_found_in_a_shuffled_grid():
    tiles = 2**21 + 11
    body = f"int tile = (blockIdx.x * 7919LL + 13) % {tiles};\nint base = tile * 1024;\nx[base] = 1;"
    assert check(body, tiles * 1024, grid=tiles).findings[0].line == 3


def test_an_accumulator_that_crosses_zero_does_not_stop_the_skipping():
    body = "int s = 0; for (int r = n / 128 - 1; r >= 0; --r) s = s / 2 + x[r * 128LL] - 100; *out = s;"
    report = check(body, 2**32)
    assert report.evidence.trips_skipped and not report.findings and "limit" not in report.message


SHUFFLED = """long long b = blockIdx.x, last = gridDim.x - 1;
    if (b < last) b = b * 7919 % last; x[{} * 32 + threadIdx.x] = 7;"""


@pytest.mark.parametrize(("block", "verdict"), [("b", "clean"), ("__shfl_sync(~0u, b, 0)", "inconclusive")])
def test_a_probe_whose_block_cannot_be_found_is_inconclusive_not_unwritten(block, verdict):
    right = {"x": lambda i: i * 0 + 7}
    report = check(SHUFFLED.format(block), 2**33, Tensor(2**33, "uint8"), grid=2**28, reference=right)
    assert report.verdict == verdict
    assert ("No block was found that writes" in report.message) == (verdict != "clean")


def test_a_reference_allows_for_elements_left_alone_but_must_have_been_compared():
    body = """long long i = blockIdx.x * 32LL + threadIdx.x; if (i % 2) x[i] = 1;
        atomicAdd((unsigned long long*)out, 1ull);"""
    x, right = Tensor(2**33, "uint8"), {"x": lambda i: i % 2}
    assert check(body, 2**33, x, grid=2**28, reference=right).verdict == "clean"
    summed = check(body, 2**33, x, grid=2**28, reference=right | {"out": lambda i: i * 0 + 2**33})
    assert (summed.verdict, "were not compared" in summed.message) == ("inconclusive", True)


def test_a_gpu_is_told_not_to_poison_an_output_that_is_updated_in_place():
    op = labkit.op("sweep/renorm")
    settings = op.parse({})
    step = op.steps(op.code("fixed", settings), "fixed", settings)[1]
    assert simulate_step(step).jobs["debug"].expect["factors"].accumulated


def test_the_one_thread_in_which_a_wrapped_value_should_have_matched_is_found():
    body = "long long i = blockIdx.x * 32LL + threadIdx.x;\nunsigned j = i;\nx[i] = j == n - 50000001;"
    first = check(body, 4_400_000_000, grid=137_500_000).findings[0]
    assert (first.line, first.exact) == (3, 4_349_999_999)


def simulation_of(body, n, block=32):
    source = f"__global__ void k(unsigned char* x, long long* out, long long n) {{\n{body}\n}}"
    args = {"x": Tensor(n, "uint8", "pattern"), "out": Tensor(1, "int64"), "n": n}
    subject = Subject.of(Kernel(source, "k"), Launch(1, block, args), {}, None)
    return interp.Simulation(subject.compiled.program(None), subject.launch, subject.arguments)


def test_the_iterations_that_are_asked_for_run_in_every_lane_and_at_each_entry():
    body = """for (long long r = 0; r < 70000; ++r)
        for (long long c = threadIdx.x * 1000; c < 70000; ++c) x[r * 70000 + c] = 1;"""
    first = simulation_of(body, 70000**2, block=2)
    outer, inner = (block.heads for block in first.program.basic_blocks if block.heads)
    first.stops = {outer: {12_345, 12_346}, inner: {500, 33_333}}
    again = first.again()
    interp.run_blocks(again, [0])
    stored = set(again.tensors["x"].stored()[0].tolist())
    assert {r * 70000 + c for r in (12_345, 12_346) for c in (500, 1500, 33_333, 34_333)} <= stored
    assert len(stored) < 2000
