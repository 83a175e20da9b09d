"""How the evidence becomes a verdict, what the user can allow, and what an inconclusive report advises."""

import json
from dataclasses import replace

import pytest

import labkit
from labkit import Launch, Launcher, Tensor, views
from labkit.cli import main
from tests.wrapcheck.answers import assert_open, assert_proved, kinds
from wrapcheck import words
from wrapcheck.model.report import BUILDS, Evidence, Finding, Report
from wrapcheck.model.verdict import Unproved, decide

BUG, QUESTION = Finding("overflow", 1), Finding("overflow", 2, question=True)
OPEN = Unproved("k.cu", 3, "an access may leave `x`")
BLOCKING = replace(OPEN, blocking=True)
THROUGH_MEMORY = "__shared__ long long s[256]; s[t] = i; __syncthreads();\nx[s[255 - t] - i + t] = 1;"
LAUNCH = {
    "grid": 2**25,
    "block": 256,
    "args": [{"name": "x", "shape": 2**33, "dtype": "int8"}, {"name": "ids", "shape": 256, "dtype": "int32"}],
}


def source(body):
    """`body` starts on line 3."""
    return (
        "__global__ void k(char* x, const int* ids) {\n"
        f"int t = threadIdx.x; long long i = blockIdx.x * 256LL + t;\n{body}\n}}"
    )


def check(body, **options):
    return labkit.check_kernel(source(body), LAUNCH, **options)


@pytest.mark.parametrize(
    ("findings", "unproved", "by_default", "if_allowed"),
    [
        ([], [], "clean", "clean"),
        ([], [OPEN], "inconclusive", "clean"),
        ([], [OPEN, BLOCKING], "inconclusive", "inconclusive"),
        ([QUESTION], [], "inconclusive", "inconclusive"),
        ([QUESTION], [OPEN], "inconclusive", "inconclusive"),
        ([BUG], [], "bug", "bug"),
        ([QUESTION, BUG], [BLOCKING], "bug", "bug"),
    ],
)
def test_the_verdict_is_a_function_of_the_evidence(findings, unproved, by_default, if_allowed):
    assert (decide(findings, unproved, False), decide(findings, unproved, True)) == (by_default, if_allowed)


def test_a_report_follows_the_evidence_that_is_added_to_it():
    proved = Report("k", dict.fromkeys(BUILDS, "ok"), Evidence("sim", 1, 9, proved=True))
    assert_proved(proved)
    doubted = replace(proved, unproved=(OPEN,))
    assert (doubted.verdict, doubted.evidence.proved) == ("inconclusive", False)
    assert set(doubted.outcome.values()) == {"unknown"}
    broken = replace(doubted, findings=(QUESTION, BUG))
    assert (broken.verdict, broken.findings, broken.unproved) == ("bug", (BUG, QUESTION), ())
    with pytest.raises(TypeError):
        replace(broken, verdict="clean")


@pytest.mark.parametrize(
    ("in_file", "options", "verdict"),
    [
        (False, {}, "inconclusive"),
        (False, {"allow_unproved": True}, "clean"),
        (True, {}, "clean"),
        (True, {"require_proof": True}, "inconclusive"),
        (False, {"allow_unproved": True, "require_proof": True}, "inconclusive"),
    ],
)
def test_sampling_is_accepted_only_if_the_user_allows_it(in_file, options, verdict, tmp_path, capsys):
    kernel, launch = tmp_path / "k.cu", tmp_path / "k.json"
    kernel.write_text(source(THROUGH_MEMORY), encoding="utf-8")
    launch.write_text(json.dumps(LAUNCH | {"allow_unproved": in_file}), encoding="utf-8")
    report = labkit.check_kernel(kernel, launch, **options)
    assert (report.verdict, report.evidence.proved) == (verdict, False)
    assert {entry.line for entry in report.unproved} == {4}
    flags = ["--" + option.replace("_", "-") for option in options]
    status = main(["check", str(kernel), "--launch", str(launch), "--json", *flags])
    printed = json.loads(capsys.readouterr().out)
    assert (status, printed["verdict"]) == (0 if verdict == "clean" else 3, verdict)
    assert not printed["evidence"]["proved"] and "other" in [entry["kind"] for entry in printed["unproved"]]


def test_the_allowance_in_a_launch_file_must_be_true_or_false():
    with pytest.raises(labkit.LabkitError, match="allow_unproved"):
        labkit.check_kernel(source("x[i] = 1;"), LAUNCH | {"allow_unproved": "no"})


def test_an_allowance_changes_neither_a_proof_nor_a_bug():
    assert_proved(check("x[i] = 1;", allow_unproved=True))
    assert check("x[i + 1] = 1;", allow_unproved=True).verdict == "bug"


def test_running_every_thread_is_a_proof():
    report = labkit.check_kernel(source(THROUGH_MEMORY), LAUNCH | {"grid": 2})
    assert_proved(report)
    assert report.evidence.exhaustive and "by running every thread" in words.method(report)


def test_running_every_thread_on_data_that_is_not_described_is_no_proof():
    assert_open(labkit.check_kernel(source("x[ids[t]] = 1;"), LAUNCH | {"grid": 1}), "data")


INCONCLUSIVE = {
    "a question": ("x[(unsigned)t * 2654435761u >> 8] = 1;", "wrap", False, '"wraps": [3]'),
    "an index table": ("x[ids[t]] = 1;", "data", True, '"range": [LOW, HIGH]'),
    "a variable": ("static __device__ int at; x[at] = 1;", "data", True, '"constants"'),
    "an open access": (THROUGH_MEMORY, "other", True, "--allow-unproved"),
    "no access": ("if (i < 0) x[i] = 1;", "other", False, "sizes"),
    "an unknown instruction": ("x[i] = clock() > 0;", "other", False, "without the part that is named"),
}


@pytest.mark.parametrize(("body", "kind", "allowable", "advice"), INCONCLUSIVE.values(), ids=INCONCLUSIVE)
def test_an_inconclusive_report_has_a_kind_and_ends_with_what_to_do(body, kind, allowable, advice):
    report = check(body)
    assert report.verdict == "inconclusive" and kind in kinds(report)
    _, ending = " ".join(views.text(report).split()).split("What to do", 1)
    assert advice in ending and ending.endswith(words.next_steps(report)[-1])
    assert "What to do" in views.html(report)
    assert ("--allow-unproved" in ending) == allowable
    assert check(body, allow_unproved=True).verdict == ("clean" if allowable else "inconclusive")


@pytest.mark.parametrize("body", ["", "void* p; cudaMalloc(&p, 8);", 'printf("too large");'])
def test_an_inconclusive_launcher_says_what_to_do_too(body):
    text = f"__global__ void k(char* x) {{ *x = 1; }}\nvoid go(char* x) {{ {body} }}"
    assert_open(labkit.check_kernel(text, Launcher("go", {"x": Tensor(1, "int8")})), "other")


@pytest.mark.parametrize("body", ["x[i] = 1;", "x[i + 1] = 1;"])
def test_a_decided_report_has_nothing_to_do(body):
    assert "What to do" not in views.text(check(body))


def test_a_search_goes_on_past_sizes_that_are_only_unproved():
    text = source(THROUGH_MEMORY.replace("long long s", "int s"))

    def launch(blocks):
        return Launch(blocks, 256, {"x": Tensor(blocks * 256, "int8"), "ids": None})

    assert labkit.check_kernel(text, launch, vary="blocks", from_=2**20).first_failing == 2**23 + 1
