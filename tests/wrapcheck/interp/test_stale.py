"""What skipped iterations leave out of date: stores, running totals and other carried values."""

import json
from pathlib import Path

import numpy as np
import pytest

import labkit
from labkit import Launch, Tensor

HARD = Path(__file__).parents[1] / "hard"
LONG = 3_000_000_000


def check(body, n=LONG, block=1, grid=1, **options):
    source = (
        "__global__ void k(unsigned char* x, int* table, int* small, long long* out, float* f, "
        f"long long n) {{\n{body}\n}}"
    )
    args = {
        "x": Tensor(LONG, "uint8", 1),
        "table": Tensor(LONG, "int32", "zeros"),
        "small": Tensor(64, "int32", "zeros"),
        "out": Tensor(64, "int64", "zeros"),
        "f": Tensor(LONG, "float32", 1),
        "n": n,
    }
    return labkit.check_kernel(source, Launch(grid, block, args), **options)


@pytest.mark.parametrize("case", ["chunk_table", "running_offsets"])
def test_a_short_loop_whose_values_matter_runs_whole(case):
    folder = HARD / case
    report = labkit.check_kernel(folder / "buggy.cu", folder / "launch.json")
    line = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["line"]
    assert (report.verdict, report.findings[0].line) == ("bug", line)
    assert any(step.marked and step.line == line for step in report.trace)
    assert labkit.check_kernel(folder / "fixed.cu", folder / "launch.json").verdict == "clean"


@pytest.mark.slow
def test_a_total_is_followed_for_thousands_of_iterations():
    report = check(
        "int at = 0;\nfor (int i = 0; i < n; i++) { table[i] = 0; at += x[i] * 500000; }\n*out = at;", 5000
    )
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


def test_a_long_count_is_inconclusive_unless_it_has_64_bits():
    folder = HARD / "count_nonzero"
    report = labkit.check_kernel(folder / "buggy.cu", folder / "launch.json")
    assert report.verdict == "inconclusive"
    assert "is set on line 3" in report.message
    assert labkit.check_kernel(folder / "fixed.cu", folder / "launch.json").verdict == "clean"


@pytest.mark.parametrize("table", ["int t[400];", "__shared__ int t[400];", "int* t = table;"])
@pytest.mark.parametrize("fill", ["t[i] = 40000;", "if (i % 100 == 50) t[i] = 40000;"])
def test_a_table_keeps_every_store(table, fill):
    body = f"{table} for (int i = 0; i < n; i++) {fill}\nint at = t[n / 2 + 50] * 65536;\nx[at] = 1;"
    report = check(body, 400)
    assert (report.verdict, report.findings[0].line) == ("bug", 3)


@pytest.mark.slow
def test_every_entry_of_a_short_table_is_used():
    body = "int t[300]; for (int i = 0; i < n; i++) t[i] = i * (i % 200) * 100;"
    assert check(body + "\nfor (int i = 0; i < n; i++) x[t[i] * 600] = 1;", 300).findings[0].line == 3


def test_a_table_that_another_thread_filled_gives_no_false_fault(either_compiler):
    body = """__shared__ int t[400];
        if (threadIdx.x == 0) for (int i = 0; i < n; i++) t[i] = i + 1;
        __syncthreads(); x[t[threadIdx.x * 6] - 1] = 1;"""
    assert check(body, 400, block=64).verdict == "clean"


@pytest.mark.parametrize(
    "use",
    [
        "x[table[n / 2] - 1] = 1;",
        "if (table[n / 2] == 0) x[-1] = 1;",
        "int at = -1; if (table[n / 2]) at = 0; x[at] = 1;",
        "for (long long i = 0; i < n; i++) if (i % 1000 == 500) x[table[i] - 1] = 1;",
    ],
)
def test_a_store_that_had_to_be_skipped_is_inconclusive_and_never_a_bug(use):
    report = check(f"for (long long i = 0; i < n; i++) table[i] = 1;\n{use}")
    assert (report.verdict, report.findings) == ("inconclusive", ())
    assert 3 in [entry.line for entry in report.unproved]


@pytest.mark.parametrize(
    "use", ["if (!table[n / 2]) __trap();", "while (table[n / 2] == 0) {}", "*out = table[n / 2];"]
)
def test_a_skipped_store_that_no_index_depends_on_leaves_a_proof(use):
    assert check(f"for (long long i = 0; i < n; i++) table[i] = 1;\n{use}").evidence.proved


@pytest.mark.parametrize(
    "body",
    [
        "int s = 0; LOOP s += x[i]; f[0] = s;",
        "int s = 0; LOOP s += x[i]; f[0] = s > 5;",
        "int s = 1; LOOP s += x[i]; f[0] = n / s;",
        "int s = 0; LOOP { s += x[i]; if (i % 1000 == 999) *out = s; }",
        "int s = 0; LOOP if (x[i]) ++s; *out = s;",
        "long long s = 0; LOOP s += x[i]; *out = (int)s;",
        "long long s = 0; LOOP s += x[i]; x[0] = 2; x[n - s] = 1;",
        "long long s = 0; LOOP s += x[i] * (1LL << 32); *out = s;",
        "LOOP *small += x[i];",
        "LOOP atomicAdd(small, 1);",
        "__shared__ int s; s = 0; LOOP s += x[i]; *out = s;",
    ],
)
def test_a_long_total_that_reaches_a_sink_is_open_and_only_one_of_64_bits_can_be_allowed(body):
    report = check(body.replace("LOOP", "for (long long i = 0; i < n; i++)"))
    assert (report.verdict, report.findings) == ("inconclusive", ())
    assert any(entry.blocking for entry in report.unproved) or body.startswith("long long s")


def test_a_chain_that_becomes_an_address_is_inconclusive():
    report = check(
        "int at = table[0] = 0; for (long long i = 0; i < n; i++) at = table[at] + i % 4 - at / 2;"
    )
    assert report.verdict == "inconclusive"
    assert "is set on line 2" in report.message


def test_a_short_product_that_becomes_an_address_is_a_bug():
    body = "int at = 1; for (int i = 0; i < n; i++)\nif (i % 20 == 19) at = at * 3;\nx[at % 1000] = 1;"
    assert check(body, 400).findings[0].line == 3


PROVED = [
    "LOOP if (table[i] < 0) table[i] = 0;",
    "LOOP { float v = f[i]; if (v < 0) f[i] = -v; else f[i] = 2 * v; }",
    "LOOP if (i < n / 2) table[2 * i] = table[2 * i + 1];",
    "long long s = 0; LOOP s += table[i]; out[threadIdx.x] = s;",
    "LOOP atomicAdd((unsigned long long*)out, 1ull);",
    "float s = 0; LOOP s += f[i]; if (s > 0) f[threadIdx.x] = sinf(s);",
    "LOOP f[i] = 2; LOOP { float v = f[i]; f[i] = v > 1 ? sinf(v) : 0; }",
    "unsigned h = 0; LOOP\nh = h * 31 + x[i];  // labkit: wraps\nx[threadIdx.x] = h;  // labkit: wraps",
    "int side = 0; LOOP { small[side * 32 + threadIdx.x] = x[i]; side ^= 1; }",
]
# Of what is read back from memory that the kernel writes, or from another lane, the prover knows only bounds.
SAMPLED = [
    "LOOP table[i] += 1;",
    "LOOP if (i < n / 4) { int4 v = ((int4*)table)[i]; v.x += 1; ((int4*)table)[i] = v; }",
    "LOOP if (table[i] >= 0) table[i] = small[table[i]];",
    "LOOP table[i / 1000 * 1000 + 999 - i % 1000] += 1;",
    "for (long long r = 0; r < n; r += 1000) for (int c = threadIdx.x; c < 1000; c += 32) table[r + c] += 1;",
    "long long s = 0; LOOP s += x[i]; s += __shfl_xor_sync(~0u, s, 1); out[threadIdx.x] = s;",
    "LOOP out[threadIdx.x] += x[i];",
    "int s[2] = {}; LOOP s[x[i] & 1] += 1; *out = s[1];",
    "__shared__ int t[32]; LOOP { t[threadIdx.x] = x[i]; __syncthreads();"
    "f[i] = small[t[31 - threadIdx.x]]; __syncthreads(); }",
]


@pytest.mark.parametrize("body", PROVED + SAMPLED)
def test_skipping_that_loses_nothing_of_account_does_not_block_a_clean_verdict(body, either_compiler):
    loop = "for (long long i = threadIdx.x; i < n; i += 32)"
    report = check(body.replace("LOOP", loop), block=32, allow_unproved=body in SAMPLED)
    assert (report.verdict, report.evidence.trips_skipped) == ("clean", True), report.message


def test_a_wrap_beside_a_stale_total_is_still_a_bug():
    body = "int s = 0; for (long long i = 0; i < n; i++) s += x[i]; *out = s;\nint at = n - 1;\nx[at] = s;"
    assert check(body).findings[0].line == 3


SELDOM = "for (long long i = 0; i < n; i++) if (i % 1000003 == 777777) *small = 2;"


@pytest.mark.parametrize("expected", [0, 1, 2])
def test_an_output_that_a_skipped_iteration_may_have_changed_is_not_compared(expected):
    report = check(f"*small = 1; {SELDOM}", reference={"small": lambda i: np.where(i == 0, expected, 0)})
    assert report.verdict == "inconclusive"


@pytest.mark.parametrize(("expected", "verdict"), [(0, "bug"), (1, "bug"), (2, "clean")])
def test_a_flag_that_was_seen_to_be_set_is_compared(expected, verdict):
    report = check(SELDOM, reference={"small": lambda i: np.where(i == 0, expected, 0)})
    assert report.verdict == verdict
