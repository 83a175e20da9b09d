"""All 27 ops at full size: in every version, at the trigger and just under it."""

import re
from functools import cache
from pathlib import Path

import pytest

import labkit
import wrapcheck
from labkit import LabkitError, ops
from wrapcheck import gpu

# The size just under the trigger, the trigger, the outcomes of buggy and upstream there, and the blamed text.
TRIGGERS = {
    "elementwise_grad": ("2^31-1", "2^31", "wrong", "ok", "int count"),
    "accuracy_check": ("2146435072", "2146435073", "out_of_bounds", "ok", "i += blockDim.x"),
    "isclose": ("2^31-1", "2^31", "ok", "ok", None),
    "renorm": ("2,256", "2,257", "out_of_bounds", "ok", "i < bound"),
    "unstack": ("2,2^30-1", "2,2^30", "out_of_bounds", "rejected", "int total"),
    "kldiv_loss": ("2^31-1", "2^31", "wrong", "ok", "int batch"),
    "kldiv_loss_grad": ("2^31-1", "2^31", "wrong", "ok", "int count"),
    "svdvals_grad": ("65536,32767", "65536,32768", "wrong", "ok", "m * n"),
    "gumbel_softmax": ("2^31-1", "2^31", "wrong", "rejected", "int axis_length"),
    "gumbel_softmax_grad": ("2^31-1", "2^31", "wrong", "rejected", "int axis_length"),
    "lrn": ("1,1,1,2^31-1", "1,1,1,2^31", "wrong", "rejected", "w = width"),
    "frame": ("2,2^31-1", "2,2^31", "out_of_bounds", "ok", "int row_length"),
    "frame_grad": ("1,2^31-1", "1,2^31", "wrong", "ok", "int row_length"),
    "stft": ("2,2^31-1", "2,2^31", "out_of_bounds", "ok", "int row_length"),
    "stft_grad": ("1,2^31-1", "1,2^31", "wrong", "ok", "int row_length"),
    "fold": ("2^31-1,1,1", "2^31,1,1", "wrong", "ok", "int batch"),
    "fold_grad": ("2^31-1,1,1", "2^31,1,1", "wrong", "ok", "int batch"),
    "unfold": ("2^31-1,1,1,1", "2^31,1,1,1", "wrong", "ok", "int batch"),
    "unfold_grad": ("2^31-1,1,1,1", "2^31,1,1,1", "wrong", "ok", "int batch"),
    "conv": ("2^31-1,1,1,1", "2^31,1,1,1", "wrong", "ok", "int batch"),
    "conv_grad": ("2^31-1,1,1,1", "2^31,1,1,1", "wrong", "launch_failed", "int batch"),
    "lstm": ("1,2^31-4", "1,2^31", "wrong", "ok", "4 * hidden"),
    "lstsq": ("2^31-1,1", "2^31,1", "wrong", "ok", "int m"),
    "qr_grad": ("2^31-1,1", "2^31,1", "wrong", "ok", "int m"),
    "svd_grad": ("2^31-1,1", "2^31,1", "wrong", "ok", "int m"),
    "spectral_norm": ("1,2^31-1", "1,2^31", "wrong", "ok", "int width"),
    "spectral_norm_grad": ("1,2^31-1", "1,2^31", "wrong", "ok", "int width"),
}
# Where upstream's fix still fails: the outcome, and the blamed text if a line is to blame.
LEFT_OVER = [
    ("elementwise_grad", "2,2^31 y=2^31", "wrong", "Length"),
    ("elementwise_grad", "2,2^30+1 y=2,1 device=cpu", "out_of_bounds", "int in_x"),
    ("elementwise_grad", "2^40", "launch_failed", None),
    ("accuracy_check", "2^31 device=cpu", "out_of_bounds", "int i"),
    ("renorm", "2^31,256", "wrong", None),
    ("kldiv_loss_grad", "2^31 reduction=batchmean", "wrong", "int batch"),
    ("gumbel_softmax", "65536,32768 axis=0", "wrong", "int width"),
    ("gumbel_softmax_grad", "65536,32768 axis=0", "wrong", "int width"),
    ("conv_grad", "2^31,1,1,1", "launch_failed", "int again"),
    ("lstm", "1,2^33", "wrong", "cell(hidden"),
    ("spectral_norm", "1,2^31 axis=1", "wrong", "int entry"),
    ("spectral_norm_grad", "1,2^31 axis=1", "wrong", "int entry"),
]
# Other symptoms before the fix: the outcome, and some numbers handed on, as (machine, exact).
SYMPTOMS = [
    ("elementwise_grad", "2^31+1", "out_of_bounds", {}),
    ("elementwise_grad", "2^31 device=cpu", "out_of_bounds", {}),
    ("accuracy_check", "2^31", "launch_failed", {}),
    ("accuracy_check", "2^32+1024", "wrong", {"count": (1024, 2**32 + 1024)}),
    ("renorm", "1,257", "ok", {}),
    ("renorm", "2,512", "ok", {}),
    ("renorm", "2^31,256", "launch_failed", {"blocks": (2**31, None)}),
    ("renorm", "2^32+5,256", "wrong", {"blocks": (5, 2**32 + 5)}),
    ("unstack", "2,2^31", "wrong", {}),
    ("kldiv_loss", "2^31", "wrong", {"divisor": (1, 2**31)}),
    ("kldiv_loss", "2^32+2", "wrong", {"divisor": (2, 2**32 + 2)}),
    ("kldiv_loss", "2,2^30", "ok", {}),
    ("kldiv_loss_grad", "2^31", "wrong", {"divisor": (-(2**31), 2**31)}),
    ("kldiv_loss_grad", "2^31 reduction=sum", "wrong", {"repeats": (-(2**31), 2**31)}),
    ("svdvals_grad", "46340,46340", "ok", {}),
    ("svdvals_grad", "46341,46341", "wrong", {"matrices": (-1, 1)}),
    ("svdvals_grad", "65536,65536", "crash", {}),
    ("gumbel_softmax", "2^32", "crash", {}),
    ("frame", "1,2^31", "ok", {}),
    ("frame", "1,2^31+1 frame_length=2 hop=1", "out_of_bounds", {"frames": (-(2**31), 2**31)}),
    ("frame_grad", "2,2^31", "wrong", {"pitch": (-(2**31), 2**31)}),
    ("fold", "2^31,1,1", "wrong", {"samples_done": (0, 2**31)}),
    ("fold", "2^32+5,1,1", "wrong", {"samples_done": (5, 2**32 + 5)}),
    ("fold", "1,2^31,1 window=4", "wrong", {"planes_out": (-(2**29), 2**29)}),
    ("conv", "1,2^31,1,1", "wrong", {"input_slice_end": (-(2**31), 2**31)}),
    ("lstsq", "2^31,1", "wrong", {"computes_residuals": (0, 1)}),
    ("qr_grad", "2^31,1", "wrong", {"takes_wide_branch": (1, 0)}),
    ("svd_grad", "2^31,1", "wrong", {"left_identity": (0, 2**31)}),
    ("spectral_norm", "1,65536,32768", "wrong", {"columns": (-(2**31), 2**31)}),
]
ON_A_GPU = [name for name in TRIGGERS if re.match("elem|accu|iscl|reno|kldi|fram|stft", name)]
each_op = pytest.mark.parametrize("name", TRIGGERS)


def op(name):
    return labkit.op(f"sweep/{name}")


@cache
def run(name, version, line):
    return op(name).run(version, **dict(part.split("=") for part in f"shape={line}".split()))


def assert_outcome(report, outcome, blamed=None):
    verdict = "clean" if outcome in ("ok", "rejected") else "bug"
    assert (report.verdict, set(report.outcome.values())) == (verdict, {outcome})
    if blamed:
        finding = report.findings[0]
        assert blamed in report.sources[finding.file].split("\n")[finding.line - 1]


def test_there_are_27_ops_in_seven_mechanisms():
    listed = [name.removeprefix("sweep/") for name in ops.names() if name.startswith("sweep/")]
    assert sorted(listed) == sorted(TRIGGERS) and len(listed) == 27
    assert len({op(name).mechanism for name in listed}) == 7


@each_op
def test_at_the_trigger(name):
    _, trigger, buggy, upstream, blamed = TRIGGERS[name]
    assert op(name).parse({}) == op(name).parse({"shape": trigger})
    assert_outcome(run(name, "buggy", trigger), buggy, blamed)
    assert_outcome(run(name, "upstream", trigger), upstream)
    assert_outcome(run(name, "fixed", trigger), "ok")
    if upstream == "rejected":
        assert "2147483647" in run(name, "upstream", trigger).message


@each_op
def test_just_under_the_trigger(name):
    under, trigger = TRIGGERS[name][:2]
    assert {under, trigger} <= {preset.label for preset in op(name).presets}
    for version in op(name).versions:
        assert_outcome(run(name, version, under), "ok")


@each_op
def test_fixed_is_right_far_past_the_trigger(name):
    rest = TRIGGERS[name][1].split(",")[1:]
    assert_outcome(run(name, "fixed", ",".join(["3" if "2^3" in "".join(rest) else "2^33+3", *rest])), "ok")


@pytest.mark.parametrize(("name", "line", "outcome", "blamed"), LEFT_OVER)
def test_fixed_mends_what_upstream_left(name, line, outcome, blamed):
    assert_outcome(run(name, "upstream", line), outcome, blamed)
    assert_outcome(run(name, "fixed", line), "ok")


@pytest.mark.parametrize(("name", "line", "outcome", "numbers"), SYMPTOMS)
def test_symptoms(name, line, outcome, numbers):
    report = run(name, "buggy", line)
    assert_outcome(report, outcome)
    assert numbers.items() <= {n.name: (n.value, n.exact) for n in report.handed_on}.items()


def test_renorms_bug_is_no_overflow():
    finding = run("renorm", "buggy", "2,257").findings[0]
    assert (finding.kind, finding.tensor, finding.index) == ("out_of_bounds", "factors", 257)


def test_unstack_goes_out_of_bounds_half_way_and_before_its_output():
    report = run("unstack", "buggy", "2,2^30")
    assert (report.findings[0].tensor, report.findings[0].index) == ("out", -(2**30))
    assert report.tensors[0].reach == 2**30


def test_accuracy_check_passes_tensors_that_differ():
    answer = run("accuracy_check", "buggy", "2^32+1024").answer
    assert (answer.value, answer.expected) == (True, False)


def test_each_op_shows_its_own_fix():
    for name in TRIGGERS:
        assert any(old != new for old, new in op(name).diff_sources("buggy", "upstream").values())
    assert "size_t row_length" in op("stft").source("upstream")
    assert "int64_t row_length" in op("frame").source("upstream")
    assert list(op("accuracy_check").diff_sources("upstream", "fixed")) == [
        "accuracy_check.cu",
        "accuracy_check_cpu.cu",
    ]


@each_op
def test_an_empty_shape_is_no_bug(name):
    empty = "0,600" if "frame_length" in op(name).parse({}) else "0" + ",4" * TRIGGERS[name][1].count(",")
    assert_outcome(run(name, "fixed", empty), "ok")


@pytest.mark.parametrize("name", ON_A_GPU)
def test_a_gpu_can_confirm_the_default_quickly(name):
    settings = op(name).parse({})
    steps = [
        step for step in op(name).steps(op(name).code("fixed", settings), "fixed", settings) if step.tensors
    ]
    assert steps
    for step in steps:
        assert max(map(gpu.bytes_needed, wrapcheck.simulate_step(step).jobs.values())) < 12e9


@pytest.mark.parametrize(
    ("name", "line", "complaint"),
    [
        ("fold", "5", r"takes a shape \[samples, planes, patches\]"),
        ("fold", "1,5,1 window=2", "multiple of window"),
        ("conv", "1,4,1,1 groups=0", "groups must be at least 1"),
        ("qr_grad", "2^40,2^40", "more elements than 64 bits"),
        ("gumbel_softmax", "3,4 axis=2", "no axis 2"),
        ("frame", "2,100", "only 100 elements"),
        ("frame_grad", "2,1000 hop=1", "at most 64 times hop"),
        ("elementwise_grad", "3,4 y=5", "do not broadcast"),
        ("elementwise_grad", "1,1,1,1,1,1,1,1,1", "at most 8 axes"),
    ],
)
def test_bad_settings_are_named(name, line, complaint):
    with pytest.raises(LabkitError, match=complaint):
        run(name, "buggy", line)


@pytest.mark.slow
def test_the_docs_table_is_what_the_runs_give():
    page = (Path(__file__).parents[3] / "docs" / "learn" / "sweep.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\| `([^`]+)` \| (\w+) \| (\w+) \| (\w+) \|", page, re.MULTILINE)
    assert {name for name, *_ in rows} == set(TRIGGERS) and len(rows) == len(TRIGGERS) + len(LEFT_OVER)
    for name, line, *outcomes in rows:
        assert [run(name, version, line).outcome["optimized"] for version in op(name).versions] == outcomes
