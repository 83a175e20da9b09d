"""What is proved, what the prover finds that a sample would miss, and how a report says so."""

import json
from pathlib import Path

import numpy as np
import pytest

import labkit
from labkit import Launch, Tensor, ops, views
from labkit.cli import main
from tests.wrapcheck.answers import assert_open

N, BLOCKS = 2**33, 2**25
TESTS = Path(__file__).parents[1]
HEAD = (
    'extern "C" __global__ void k(char* x, const int* table, int* scratch, long long n) {\n'
    "long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
)
THROUGH_MEMORY = (
    "__shared__ long long s[256]; s[threadIdx.x] = i; __syncthreads();\n"
    "x[s[255 - threadIdx.x] - i + threadIdx.x] = 1;"
)


def launch(table=None):
    table = Tensor(BLOCKS, "int32", "zeros") if table is None else table
    return Launch(BLOCKS, 256, {"x": Tensor(N, "int8"), "table": table, "scratch": None, "n": N})


def check(body, table=None, **more):
    """`body` starts on line 3."""
    return labkit.check_kernel(f"{HEAD}{body}\n}}", launch(table), **more)


@pytest.mark.parametrize(
    "body",
    [
        "x[i] = 1;",
        "if (i % 3 == 1 && i > 5) x[n - i] = 1; else x[i / 7] = 2;",
        "for (long long k = i; k < n; k += 1000003) x[k] = 1;",
        "for (int a = 0; a < 3000; a++) for (int b = a; b < 5000; b++) x[(long long)a * 5000 + b] = 1;",
        "long long k = i; for (long long j = k; k < n; j = k += 999) x[j] = 1;",
        "x[min(i * 3, n - 1) & ~7LL] = 1;",
        "x[i + table[blockIdx.x]] = 1;",
    ],
)
def test_a_right_kernel_is_proved_for_every_block(body, either_compiler):
    report = check(body)
    assert (report.verdict, report.evidence.proved, report.unproved) == ("clean", True, ())
    assert report.evidence.blocks_run < 100
    assert "Proved for all 33,554,432 blocks" in views.text(report)
    assert "nothing of the values computed, of races" in " ".join(views.text(report).split())


@pytest.mark.parametrize(
    ("body", "block"),
    [
        ("if (blockIdx.x == 12345678 && threadIdx.x == 77) x[n] = 1;", 12345678),
        ("if (blockIdx.x % 1000003 == 999 && blockIdx.x / 1000003 == 9) { int j = i; x[j] = 1; }", 9001026),
        ("for (int k = 0; k < 1000000; k++) if (k == 765432 && blockIdx.x == 7654321) x[-1] = 1;", 7654321),
    ],
)
def test_the_one_block_that_fails_is_found_and_replayed(body, block):
    report = check(body)
    assert (report.verdict, report.findings[0].block[0], report.findings[0].line) == ("bug", block, 3)
    assert report.trace


def test_the_worst_values_of_a_range_are_found():
    body = "x[table[blockIdx.x] * 4096] = 1;"
    assert check(body, Tensor(BLOCKS, "int32", range=(0, 2**19 - 1))).evidence.proved
    assert check(body, Tensor(BLOCKS, "int32", range=(0, 2**19))).findings[0].exact == 2**31


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("unsigned char b = table[blockIdx.x];\nx[b] = 1;", 256),
        ("if (threadIdx.x < table[blockIdx.x]) x[i] = 1;", -1),
    ],
)
def test_one_element_that_loses_its_value_rules_a_proof_out(body, value, either_compiler):
    assert check(body, Tensor(BLOCKS, "int32", "zeros", set={1234567: 200})).evidence.proved
    assert not check(body, Tensor(BLOCKS, "int32", "zeros", set={1234567: value})).evidence.proved


BAND = "if (blockIdx.x < 37000 || blockIdx.x > 37010) return; "


@pytest.mark.parametrize(
    "body",
    [
        "int m = n / 3; if (i < m) x[i] = 1;",
        "short id = table[0]; if (id >= 0) x[id] = 1;",
        "static __device__ int bins[256]; atomicAdd(&bins[table[0]], 1);",
        "x[(int)__int2float_rn(i + 20000000)] = 1;",
        "x[(int)(blockIdx.x * 4096.f + threadIdx.x)] = 1;",
        "x[abs(table[0] - 50001 - INT_MAX) > 0] = 1;",
        "static __device__ int count; x[i] = atomicAdd(&count, 1000000);",
    ],
)
def test_a_loss_in_a_few_blocks_is_not_proved_away(body):
    assert not check(BAND + body, Tensor(BLOCKS, "int32", 50000)).evidence.proved


def test_a_sample_names_its_open_line_and_looks_unlike_a_proof():
    sampled, proved = check(THROUGH_MEMORY, allow_unproved=True), check("x[i] = 1;")
    assert (sampled.verdict, sampled.evidence.proved) == ("clean", False)
    assert {entry["line"] for entry in sampled.to_json()["unproved"]} == {4}
    assert "Not proved" in views.text(sampled)
    assert ("✓" in views.html(proved), "✓" in views.html(sampled)) == (True, False)


def test_a_proof_is_required_by_default(tmp_path, capsys):
    described = {
        "kernel": "k",
        "grid": [BLOCKS],
        "block": [256],
        "args": [{"name": "x", "shape": [N], "dtype": "int8"}],
    }
    described["args"] += [
        {"name": "table", "value": None},
        {"name": "scratch", "value": None},
        {"name": "n", "value": N},
    ]
    (tmp_path / "launch.json").write_text(json.dumps(described), encoding="utf-8")
    command = ["check", str(tmp_path / "k.cu"), "--launch", str(tmp_path / "launch.json")]
    for body, status in (("x[i] = 1;", 0), (THROUGH_MEMORY, 3)):
        (tmp_path / "k.cu").write_text(f"{HEAD}{body}\n}}", encoding="utf-8")
        assert (main(command), main([*command, "--allow-unproved"])) == (status, 0)
    labkit.assert_clean(tmp_path / "k.cu", described, allow_unproved=True)
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        labkit.assert_clean(tmp_path / "k.cu", described)


def test_a_tensor_that_no_thread_was_seen_to_touch_is_not_clean_without_a_proof():
    body = "__shared__ int s; s = blockIdx.x; __syncthreads();\nif (s - blockIdx.x == 5) x[-1] = 1;"
    report = check(body)
    assert report.verdict == "inconclusive"
    assert "`x`" in report.message


def test_a_value_of_unknown_sign_past_int_rules_a_proof_out():
    source = f"{HEAD}x[blockIdx.x * 100u] = 1;\n}}"
    assert labkit.check_kernel(source, launch()).evidence.proved
    from_ptx = labkit.check_kernel(labkit.ptx(source, debug=True), launch())
    assert_open(from_ptx, "other")
    assert "signedness is not in the PTX" in from_ptx.unproved[0].why


def test_a_short_table_is_followed_element_by_element():
    source = "__global__ void k(char* x, const int* ends) { x[ends[blockIdx.x + 1] - ends[blockIdx.x]] = 1; }"
    args = {"x": Tensor(6, "int8"), "ends": np.array([0, 5, 7, 12], "int32")}
    assert labkit.check_kernel(source, Launch(3, 1, args)).evidence.proved


@pytest.mark.slow
def test_four_in_five_right_kernels_that_do_not_wrap_are_proved():
    kernels = sorted(TESTS.glob("*/*/fixed.cu"))
    launches = (max(k.parent.glob("launch*.json")) for k in kernels)  # launch_fixed.json, if there is one
    reports = [
        labkit.check_kernel(k, launch, arch="compute_80" if "async" in str(k) else None)
        for k, launch in zip(kernels, launches, strict=True)
    ]
    proved = [report.evidence.proved for report in reports if not report.findings]
    assert len(proved) >= 35
    assert sum(proved) >= 0.8 * len(proved)


@pytest.mark.parametrize("name", [name for name in ops.names() if "fixed" in ops.get(name).versions])
def test_a_fixed_op_is_proved_at_its_presets(name):
    op = ops.get(name)
    for preset in op.presets:
        report = op.run("fixed", **preset.settings)
        assert report.evidence.proved, (preset.label, report.unproved)
