import base64
import ctypes
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from labkit import LabkitError, views
from labkit.views import svg, tensors, trace
from wrapcheck.model.report import Answer, Evidence, Finding, Report, Span, TensorMap, TraceStep, Variable
from wrapcheck.model.verdict import Unproved

SOURCE = """\
// Doubles x.
__global__ void twice(const float* x, float* y, long long size) {
  int n = size;
  long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < n) {
    y[i] = 2 * x[i];
  }
}

__global__ void other() {}
"""
HOSTILE = "</pre></script><img src=x onerror=alert(1)>a<b"
SIZE = 2**32 + 5
NARROWED = Finding(
    "narrowing",
    3,
    "k.cu",
    SIZE,
    5,
    (7, 0, 0),
    (9, 0, 0),
    32,
    "n",
    "comparison",
    "k.cu",
    5,
    message="n is cut.",
)
BUG = Report(
    "twice",
    {"debug": "wrong", "optimized": "wrong"},
    Evidence("sim", 12, 4000, "compute_75", "13.0", reference=True),
    (NARROWED,),
    sources={"k.cu": SOURCE},
    tensors=(
        TensorMap("y", (SIZE,), "float32", SIZE, (Span(0, 5, "right"), Span(2**31, 2**31 + 2, "unwritten"))),
    ),
    trace=(
        TraceStep("k.cu", 1, (Variable("blocks", 4000, bits=32),), host=True),
        TraceStep("k.cu", 3, (Variable("n", 5, SIZE, 32, "int"),), marked=True),
        TraceStep("k.cu", 4, (Variable("i", 1801, bits=64), Variable("", 1792))),
        TraceStep("k.cu", 5, note="the thread ends"),
    ),
)
CLEAN = replace(
    BUG,
    observed={"debug": "ok", "optimized": "ok"},
    unproved=(Unproved("k.cu", 6, "an access may leave `y`"),),
    allow_unproved=True,
    findings=(),
    tensors=(TensorMap("x", (1000,), "float32", 1000, reach=500),),
)


def unstyled(html):
    return BeautifulSoup(html, "html.parser").get_text()


def both(report):
    """The terminal's and the notebook's words."""
    return [" ".join(text.split()) for text in (views.text(report), unstyled(views.html(report)))]


def drawing(view):
    source = BeautifulSoup(view.html, "html.parser").img["src"]
    return ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))


def test_a_bug_shows_both_lines_both_values_the_thread_and_the_method():
    for text in both(BUG):
        assert "> 3 int n = size; ^ n is cut to 32 bits" in text
        assert "> 5 if (i < n) { ^ the wrong value is compared" in text
        assert "exact 4,294,967,301 00000001 | 00000000 00000000 00000000 00000101" in text
        assert "machine 5 | 00000000" in text
        assert "block (7, 0, 0); thread (9, 0, 0)" in text
        assert "Simulated, 12 of 4,000 blocks (target compute_75, NVRTC 13.0)" in text
        assert "a host compiler may differ" in text
    assert views.text(BUG).isascii()


def test_an_allowed_report_admits_to_sampling_unless_everything_ran():
    for text in both(CLEAN):
        assert "not proof" in text
        assert "x: to element 500 of 1,000" in text
    whole = replace(CLEAN, evidence=Evidence("sim", 4, 4))
    assert "not proof" not in views.text(whole)
    assert "not proof" in both(replace(whole, evidence=Evidence("sim", 4, 4, trips_skipped=True)))[0]


def test_a_question_shows_the_lines_the_values_and_the_steps_of_a_bug():
    open_wrap = Unproved("k.cu", 3, "a value wraps", "wrap", blocking=True)
    asked = replace(BUG, findings=(replace(NARROWED, question=True),), unproved=(open_wrap,))
    for text in both(asked):
        assert "Line 3 wraps; fix it, or mark it" in text
        assert "> 3 int n = size; ^ n is cut to 32 bits" in text
        assert "exact 4,294,967,301" in text
        assert "What to do: If a wrap is not intended" in text
    step = unstyled(trace.frame(asked, 1))
    assert "a value wraps here" in step and "4,294,967,301" in step and "goes wrong" not in step
    assert "? inconclusive" in views.table([asked]).html


def test_a_recording_names_its_gpu_and_any_disagreement():
    simulated = {"debug": "wrong", "optimized": "ok"}
    evidence = Evidence("recorded", 9, 9, device="H100", simulated=simulated, sanitizer="0 errors")
    for text in both(replace(BUG, evidence=evidence, answer=Answer("close", True, False))):
        assert "Recorded on H100" in text
        assert "the simulator says: silently wrong (debug), ok (optimized)" in text
        assert "compute-sanitizer: 0 errors" in text
        assert "close is True; the right answer is False" in text


@pytest.mark.parametrize(
    "finding", [Finding("unwritten"), Finding("hang", 99), Finding("assert", 2, "<lib.h>")]
)
def test_a_finding_may_lack_a_line_or_its_source(finding):
    for text in both(replace(BUG, findings=(finding,))):
        assert "Found: " in text
        assert "None" not in text


def test_numbers_handed_on_are_set_against_their_exact_values():
    report = replace(BUG, handed_on=(Variable("steps", -5, 2**32 - 5), Variable("pitch", 1024)))
    assert "steps = -5 (exact: 4,294,967,291)" in views.text(report)
    cells = BeautifulSoup(views.html(report), "html.parser").find_all("td")
    assert [cell.text for cell in cells] == ["steps", "4,294,967,291", "✗ -5", "pitch", "1,024", "1,024"]
    assert "pitch = 1,024" in views.text(replace(report, handed_on=report.handed_on[1:]))


def test_users_text_stays_text():
    variable = Variable(HOSTILE, HOSTILE, HOSTILE, type=HOSTILE)
    report = replace(
        BUG,
        title=HOSTILE,
        findings=(replace(NARROWED, variable=HOSTILE, tensor=HOSTILE, message=f"`{HOSTILE}`"),) * 2,
        refusal=HOSTILE,
        notes=(HOSTILE,),
        sources={"k.cu": f"{HOSTILE}\n// {HOSTILE}\n" * 4},
        trace=(TraceStep("k.cu", 1, (variable,), HOSTILE),),
        tensors=(TensorMap(HOSTILE, (4,), "int8", 4),),
        handed_on=(variable,),
        answer=Answer(HOSTILE, 1, 2),
        printed=HOSTILE,
        evidence=Evidence("gpu", 1, 1, device=HOSTILE),
    )
    pictures = [views.picture(report), views.plot_outcomes({HOSTILE: [(1, "ok")]})]
    shown = [*pictures, views.table([report]), views.show_source(HOSTILE), views.diff(HOSTILE, "")]
    for html in [
        views.html(report),
        trace.frame(report, 0),
        trace.transcript(report),
        *(v.html for v in shown),
    ]:
        assert "<img src=x" not in html
        assert "</script>" not in html
        assert HOSTILE in unstyled(html) or HOSTILE in BeautifulSoup(html, "html.parser").img["alt"]
    for picture in pictures:
        assert HOSTILE in "".join(drawing(picture).itertext())


@pytest.mark.parametrize(
    ("value", "width", "signed", "unsigned", "why"),
    [
        ("2^31-1", 32, 2**31 - 1, 2**31 - 1, "It fits"),
        ("2^31", 32, -(2**31), 2**31, "No bit is lost"),
        (2**32 + 5, 32, 5, 5, "Only the low 32 bits"),
        (-1, 32, -1, 2**32 - 1, "It fits"),
        (-129, 8, 127, 127, "Only the low 8 bits"),
    ],
)
def test_bits(value, width, signed, unsigned, why):
    view = views.bits(value, width)
    assert re.search(rf"as int{width} +{signed:,} ", view.text)
    assert re.search(rf"as uint{width} +{unsigned:,} ", view.text)
    assert why in view.text
    assert view.text.split() == unstyled(view.html).split()


def test_a_tiny_sample_is_marked_but_not_shaded():
    view = views.picture(BUG)
    assert "some right, some never written; never written: elements 2,147,483,648 to" in view.text
    shapes = list(drawing(view))
    assert not [shape for shape in shapes if shape.get("fill-opacity")]
    middle = f"translate({(tensors.LEFT + tensors.RIGHT) / 2:.1f} "
    assert any(s.get("stroke") == svg.AMBER and s.get("transform").startswith(middle) for s in shapes)
    assert {"2³¹", "2³²", "blank: not checked"} <= set(drawing(view).itertext())


def test_shading_is_to_scale_and_accesses_out_of_bounds_are_placed():
    tensor = TensorMap("y", (100,), "int8", 100, (Span(0, 10, "right"), Span(10, 25, "right")), (-7,))
    view = views.picture(replace(BUG, tensors=(tensor,)))
    (shaded,) = (shape for shape in drawing(view) if shape.get("fill-opacity"))
    assert float(shaded.get("width")) == (tensors.RIGHT - tensors.LEFT) / 4
    assert "element -7, before the tensor's start" in view.text


def test_a_gpus_coarse_map_gives_no_counts():
    view = views.picture(replace(BUG, evidence=Evidence("gpu", 9, 9, device="T4")))
    assert "some right, some never written." in view.text


def test_a_frame_holds_the_variables_of_its_own_side():
    first, last = unstyled(trace.frame(BUG, 0)), unstyled(trace.frame(BUG, 3))
    assert "host code" in first
    assert "4,000" in first
    assert "4,000" not in last
    assert "1,801" in last
    assert "4,294,967,301" in last
    assert "1,792" in unstyled(trace.frame(BUG, 2))
    assert "1,792" not in last


def test_a_listing_picks_a_function_and_marks_a_line():
    text = unstyled(views.show_source(SOURCE, function="twice", mark={"int n": "here"}).html)
    assert "Doubles x" in text
    assert "other" not in text
    assert re.search(r"> 3 +int n = size;\n +\^ here", text)


def test_a_diff_signs_its_lines():
    text = unstyled(views.diff(SOURCE, SOURCE.replace("int n", "long long n")).html)
    assert re.search(r"- +3 +int n = size;\n\+ +3 +long long n = size;", text)
    assert "same" in views.diff(SOURCE, SOURCE).text


def test_a_table_splits_the_builds_only_if_they_differ():
    assert "Optimized" not in views.table([BUG, CLEAN]).html
    hidden = replace(BUG, observed={"debug": "out_of_bounds", "optimized": "ok"})
    cells = BeautifulSoup(views.table({"mine": hidden}).html, "html.parser").find_all("td")
    assert [cell.text for cell in cells[:4]] == ["mine", "✗ bug", "out of bounds", "ok"]


def test_the_plot_tells_its_stretches_in_order():
    view = views.plot_outcomes({"buggy": [("2^31", BUG), (5, "ok"), (9, CLEAN), (2**33, "ok")]})
    assert "buggy: ok at 5 to 9; silently wrong at 2,147,483,648; ok at 8,589,934,592." in view.text


@pytest.mark.parametrize(
    "call",
    [
        lambda: views.bits("lots"),
        lambda: views.bits(1, 7),
        lambda: views.picture(BUG, "z"),
        lambda: views.show_source(SOURCE, function="thrice"),
        lambda: views.show_source(SOURCE, mark={"absent": ""}),
        lambda: views.plot_outcomes({"a": []}),
        lambda: views.plot_outcomes({"a": [(1, "fine")]}),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(LabkitError):
        call()


def test_importing_labkit_and_its_views_stays_light():
    code = "import sys, labkit; labkit.picture; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "ipywidgets", "IPython", "cupy", "pygments", "numpy"} & set(loaded.split())


def test_a_table_shows_the_sanitizer_and_says_that_a_cause_is_simulated():
    recorded = replace(BUG, evidence=Evidence("recorded", 9, 9, device="A GPU", sanitizer="0 errors"))
    table = BeautifulSoup(views.table([recorded]).html, "html.parser")
    assert [table.find_all(tag)[-1].text for tag in ("th", "td")] == ["compute-sanitizer", "0 errors"]
    for shown in (table.text, views.html(recorded)):
        assert "come from the simulator" in shown
    assert "come from the simulator" not in views.table([BUG]).html + views.html(BUG)


def test_a_table_leaves_out_an_empty_column():
    head = BeautifulSoup(views.table([CLEAN]).html, "html.parser").find_all("th")
    assert [cell.text for cell in head] == ["Run", "Verdict", "Outcome", "Evidence"]


def test_a_long_source_line_wraps_and_keeps_its_text():
    long = "int offset = " + " * ".join(["height"] * 12) + ";"
    page = BeautifulSoup(views.show_source(f"int a;\n{long}\n").html, "html.parser")
    (wrapped,) = page.select('[style*="pre-wrap"]')
    assert wrapped.text == f"  2  {long}\n"


@pytest.mark.parametrize("value", [0, 2**31 - 1, 2**31, 2**32, 2**33 - 1])
def test_the_wrap_is_drawn_as_c_converts(value):
    held = f"unsigned holds {ctypes.c_uint32(value).value:,} and int holds {ctypes.c_int32(value).value:,}."
    assert held in repr(views.plot_wrap(value))


def test_threads_are_drawn_with_those_that_are_out_of_range_or_missing():
    assert "Out-of-range threads: 1." in repr(views.plot_threads(2, 3, 5))
    assert "Elements with no thread: 2." in repr(views.plot_threads(2, 3, 8))
    with pytest.raises(LabkitError, match="room"):
        views.plot_threads(2**20, 512, 5)
