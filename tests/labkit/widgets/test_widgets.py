import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import labkit
from labkit import LabkitError
from labkit.views import curtain
from labkit.widgets import prediction
from labkit.widgets.live import Panel
from wrapcheck.frontend import nvrtc
from wrapcheck.model.errors import Unavailable

OPTIONS = {"ok": "It works", "wrong": ("It is wrong", "Because of `n`."), "hang": ("It hangs", "No loop.")}
needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")


def words(html):
    return " ".join(BeautifulSoup(html, "html.parser").get_text().split())


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("load_ext", "labkit")
    yield shell
    InteractiveShell.clear_instance()


@pytest.fixture(scope="module")
def lerp():
    return labkit.op("lerp")


@pytest.fixture(scope="module")
def bug(lerp):
    return lerp.run(shape=2**31)


def test_every_public_name_resolves():
    assert all(callable(getattr(labkit, name)) for name in labkit.__all__)
    assert not hasattr(labkit, "nothing")


def test_a_report_draws_itself(shell, bug):
    data, _ = shell.display_formatter.format(bug)
    assert data["text/plain"] == repr(bug)
    assert "2,147,483,648" in data["text/html"]


@pytest.mark.slow
def test_widgets_have_a_static_equivalent_that_never_varies(shell, lerp, bug):
    def outputs():
        with capture_output() as captured:
            labkit.predict("Well?", OPTIONS)
            task = labkit.exercise(lerp.exercises[0].name)
            for widget in (labkit.step(bug), labkit.explore(lerp), labkit.browse([lerp]), task):
                shell.display_formatter.format(widget)
        return [output.data for output in captured.outputs]

    first, second = outputs(), outputs()
    assert all(data.pop("application/vnd.jupyter.widget-view+json") for data in first[::2] + second[::2])
    assert first == second
    expected = ["It hangs", "goes wrong here", "✗ Bug", "Mechanism", "Exercise"]
    assert all(text in data["text/html"] for text, data in zip(expected, first[1::2], strict=True))


def commit(guess, index):
    guess._radio.index = index
    guess._commit.click()


def test_a_prediction_is_settled_by_the_run(lerp, bug):
    guess = labkit.predict("Well?", OPTIONS)
    commit(guess, 0)
    commit(guess, 1)  # too late
    assert guess.choice == "ok"
    assert re.search("You predicted: It works.*The answer: It is wrong", words(guess.reveal(bug).html))
    assert "As you predicted" in guess.reveal(lerp.run(shape=8)).html
    with pytest.raises(LabkitError, match="options are"):
        guess.reveal("crash")


def test_an_unanswered_prediction_stays_folded_and_open_to_an_answer():
    guess = labkit.predict("Well?", OPTIONS)
    assert guess.reveal("wrong").html.startswith("<details")
    commit(guess, 2)
    assert "No loop." in guess._status.body
    assert "Because of" in guess._status.body


def test_running_a_question_again_keeps_the_choice(monkeypatch):
    monkeypatch.setattr(prediction, "in_notebook", lambda: True)
    monkeypatch.setattr(prediction, "_asked", {})
    commit(labkit.predict("Well?", OPTIONS), 1)
    assert labkit.predict("Well?", OPTIONS).choice == "wrong"
    assert labkit.predict("And now?", OPTIONS).choice is None


def test_a_folded_cell_stops_with_advice_if_a_cell_above_has_not_run(shell):
    shell.user_ns["guess"] = None
    shell.run_line_magic("needs_cells_above", "guess")
    with pytest.raises(UsageError, match="Run All Above"):
        shell.run_line_magic("needs_cells_above", "guess never_set")


def test_the_stepper_walks_and_jumps(bug):
    stepper = labkit.step(bug)
    assert stepper.back.disabled
    stepper.next.click()
    assert "Step 2 of" in stepper.panel.body
    stepper.jump.click()
    assert bug.trace[stepper.slider.value - 1].marked
    assert "no failing thread" in labkit.step(replace(bug, trace=())).text


def test_the_explorer_reads_sizes_and_recovers_from_a_bad_one(lerp):
    explorer = labkit.explore(lerp, shape=(4, 5))
    assert explorer.report.verdict == "clean"
    for size in ("2**31", "2^31+1", "2.2e9", "2_147_483_648"):
        explorer.fields["shape"].value = "<lots>"
        assert explorer.report is None
        assert "&lt;lots&gt;" in explorer.panel.widget.value
        assert "Simulated" not in explorer.panel.widget.value
        explorer.fields["shape"].value = size
        assert explorer.report.verdict == "bug"
    explorer.version.value = "fixed"
    assert explorer.report.verdict == "clean"


def test_a_preset_sets_everything(lerp):
    explorer = labkit.explore(lerp, weight="nonsense")
    explorer.presets[0].click()
    assert explorer.report == lerp.run(**lerp.presets[0].settings)


def test_a_presets_weights_follow_a_new_shape_but_the_learners_own_stay(lerp):
    explorer = labkit.explore(lerp)
    next(preset for preset in explorer.presets if "for each" in preset.description).click()
    for shape in ("1000", "oops", "2,281,701,379"):
        explorer.fields["shape"].value = shape
        assert explorer.fields["weight"].value == shape
    explorer.commas.thousands.click()
    explorer.fields["shape"].value = "7"
    assert explorer.report == lerp.run(shape=7, weight=7)
    explorer.fields["weight"].value = "3"
    explorer.fields["shape"].value = "8"
    assert "do not broadcast" in explorer.panel.body


def test_a_presets_grid_gives_way_only_if_it_does_not_fit_a_new_shape():
    explorer = labkit.explore("grid_sample", shape="1,1,2,2")
    explorer.presets[0].click()
    explorer.fields["shape"].value = "32768,1,2,2"
    assert explorer.fields["grid"].value == "32768,1,1,2"
    explorer.fields["shape"].value = "5,1,2,2"
    assert (explorer.fields["grid"].value, explorer.report.verdict) == ("auto", "clean")


@pytest.mark.parametrize("typed", ["715,827,884, 3", "1,073,741,824, 3", "65,536^2, 3"])
def test_the_explorer_asks_about_commas_before_any_verdict(typed):
    explorer = labkit.explore("cross", shape=typed)
    assert (explorer.commas.widget.layout.display, explorer.report, explorer.panel.body) == (None, None, "")
    explorer.commas.thousands.click()
    assert (explorer.commas.widget.layout.display, explorer.report.verdict) == ("none", "bug")


def test_commas_can_separate_dimensions(lerp):
    explorer = labkit.explore(lerp, shape="2,281,701,379")
    explorer.commas.dimensions.click()
    assert explorer.report == lerp.run(shape=(2, 281, 701, 379))


def test_the_audit_asks_about_commas_before_any_verdict():
    audit = labkit.audit()
    audit.decision.value, audit.shape.value = "widen", "2, 2,147,483,648"
    assert (audit.commas.widget.layout.display, audit.panel.body) == (None, "")
    audit.commas.thousands.click()
    assert "Snippet a: passed" in audit.panel.body


@pytest.mark.parametrize(
    ("name", "settings", "first"),
    [
        ("lerp", {}, 2**31),
        ("cross", {"shape": "3, 1e9"}, 2**31 + 1),
        ("allclose", {}, 2**31 - 2**20 + 1),
        ("allclose", {"version": "upstream"}, 1_717_986_817),
        ("lerp", {"version": "fixed"}, None),
    ],
)
def test_the_strip_finds_the_first_failure_and_each_stop_shows_its_own_run(name, settings, first):
    explorer = labkit.explore(name, **settings)
    slider = explorer.slider
    assert "not run yet" in slider.strip.body
    slider.survey()
    assert slider.ladder.first_failure == first and "not run yet" not in slider.strip.body
    assert "2³¹" in slider.strip.body and "2³²" in slider.strip.body
    edge = slider.sizes.index(first) if first else len(slider.sizes)
    for stop in range(min(edge + 1, len(slider.sizes))):
        slider.handle.value = stop
        assert explorer.report.verdict == ("bug" if stop == edge else "clean")
        assert str(slider.sizes[stop]) in explorer.report.title


def test_the_slider_moves_every_setting_that_shares_its_dimension():
    explorer = labkit.explore("grid_sample", shape="32769, 1, 256, 256", grid="32769, 1, 1, 2")
    explorer.slider.handle.value = 0
    assert [explorer.fields[name].value for name in ("shape", "grid")] == ["256, 1, 256, 256", "256, 1, 1, 2"]
    assert explorer.report.verdict == "clean"


def test_a_typed_size_moves_the_slider(lerp):
    explorer = labkit.explore(lerp)
    explorer.fields["shape"].value = "3e9"
    assert explorer.slider.sizes[explorer.slider.handle.value] == 3 * 10**9


@pytest.mark.parametrize("skips", [True, False])
def test_a_choice_or_a_skip_survives_a_restart(tmp_path, monkeypatch, skips):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "lesson.ipynb"))
    first = labkit.predict("Well?", OPTIONS)
    assert curtain.CLOSED in first._status.body
    if skips:
        first._skip.click()
    else:
        commit(first, 1)
    again = labkit.predict("Well?", OPTIONS)
    assert again is not first and curtain.CLOSED not in again._status.body
    assert again.choice == (None if skips else "wrong")


def test_a_steppers_explanation_waits_for_the_step_that_goes_wrong(bug):
    stepper = labkit.step(bug)
    stepper.next.click()
    assert curtain.WAITING in stepper.widget._dom_classes
    stepper.jump.click()
    assert curtain.WAITING not in stepper.widget._dom_classes


def test_the_audit_says_how_it_read_commas():
    audit = labkit.audit()
    assert re.search("2 dimensions, 65 x 536.*Snippet a", words(audit.check("a", "widen", "65,536").html))
    with pytest.raises(LabkitError, match="write 65_536, 32_768"):
        audit.check("a", "widen", "65,536, 32,768")


@pytest.mark.parametrize("given", [{"colour": 1}, {"dtype": "text"}, {"version": "best"}, {"backend": "tpu"}])
def test_the_explorer_refuses_what_it_has_no_control_for(lerp, given):
    with pytest.raises(LabkitError):
        labkit.explore(lerp, **given)


def test_the_explorer_shows_a_recording_and_passes_on_the_guards(lerp, bug, monkeypatch):
    calls = []

    def run(self, version, backend="sim", **settings):
        calls.append((backend, settings.get("guards")))
        if backend == "recorded" and settings["shape"] != "7":
            raise Unavailable("none")
        return replace(bug, evidence=replace(bug.evidence, backend=backend, device="a test GPU"))

    monkeypatch.setattr(type(lerp), "run", run)
    explorer = labkit.explore(lerp, shape=7)
    assert "recorded on a test GPU" in explorer.panel.body
    explorer.fields["shape"].value = "8"
    assert "No run on a real GPU is recorded" in explorer.panel.body
    explorer.backend.value = "gpu"
    explorer.guards.value = False
    assert calls[-2:] == [("gpu", True), ("gpu", False)]


def test_a_panel_never_keeps_a_stale_result():
    panel = Panel("old")
    panel.compute(lambda: panel.compute(lambda: "later request") or "earlier request")
    assert panel.body == "later request"
    with pytest.raises(ZeroDivisionError):
        panel.compute(lambda: 1 / 0)
    assert "later request" not in panel.widget.value


@pytest.mark.slow
def test_the_browser_filters_by_mechanism(lerp):
    def member(name, mechanism):
        return replace(lerp, name=name, mechanism=mechanism)

    browser = labkit.browse([member("lerp/a", "casts"), member("lerp/b", "loops"), member("lerp/c", "loops")])
    browser.mechanism.value = "loops"
    assert browser.name.options == ("lerp/b", "lerp/c")
    assert words(browser.about.body).startswith("lerp/b: ")
    browser.name.value = "lerp/c"
    assert repr(browser.explorer) == "<explorer: lerp/c>"


@pytest.mark.slow
def test_the_magic_grades_a_cell(shell, lerp):
    spec = lerp.exercises[0]
    failed = shell.run_cell_magic("exercise", spec.name, "\n\n" + spec.starter + "\n\n")
    assert not failed.passed
    assert "the starter, unchanged" in failed.html
    assert failed.html.index("<details") < failed.html.index("Where:")
    assert "Hint 1 of" in failed.html
    direct = labkit.exercise(spec.name).check(spec.starter).report.findings[0]
    assert failed.report.findings[0].line == direct.line + 3
    assert shell.run_cell_magic("exercise", spec.name, spec.source(spec.solution)).passed
    with pytest.raises(UsageError, match=spec.name):
        shell.run_cell_magic("exercise", "lerp/nothing", "x")


@needs_nvrtc
def test_a_compile_error_counts_lines_as_the_cell_does(shell, lerp):
    spec = lerp.exercises[0]
    body = f"\n{spec.starter}int oops = a<b;\n"
    line = f"%%exercise\n{body}".split("\n").index("int oops = a<b;") + 1
    result = shell.run_cell_magic("exercise", spec.name, body)
    assert f".cu({line}): error" in result.text
    assert f"> {line} int oops = a<b;" in words(result.html)


@pytest.mark.slow
def test_with_no_compiler_the_candidates_are_offered_and_run(shell, lerp, monkeypatch):
    def missing(*args, **settings):
        raise Unavailable("needs NVRTC")

    spec = lerp.exercises[0]
    with monkeypatch.context() as patch:
        patch.setattr(type(lerp), "run", missing)
        task = shell.run_cell_magic("exercise", spec.name, spec.starter + "// mine")
    assert "needs NVRTC" in task._static
    passes = []
    for index in range(len(task.choice.options)):
        task.choice.index = index
        assert not re.search("Passed|Not yet", task.panel.body)
        task.run.click()
        passes.append("✓ Passed" in task.panel.body)
    assert sorted(passes) == [False] * len(spec.half_fixes) + [True]


@needs_nvrtc
def test_the_magic_takes_references(shell):
    launch = labkit.Launch(1, 8, {"y": labkit.Tensor(8, "int32")})
    shell.user_ns.update(launch=launch, twice=lambda i: 2 * i, wrong={"y": lambda i: i})

    def run(options):
        source = "__global__ void k(int* y) { y[threadIdx.x] = 2 * threadIdx.x; }"
        return shell.run_cell_magic("check_kernel", f"launch {options}", source)

    right = run("--reference y=twice")
    assert (right.verdict, right.evidence.reference) == ("clean", True)
    assert run("--reference wrong").findings[0].kind == "wrong_value"
    mistakes = {"y=absent": "no variable", "twice": "not a dict", "y=wrong": "must be a function"}
    for reference, cause in (mistakes | {"wrong --reference y=twice": "two references"}).items():
        with pytest.raises(UsageError, match=cause):
            run(f"--reference {reference}")


@pytest.mark.slow
def test_the_map_of_shapes_is_drawn_on_request_and_goes_when_it_is_out_of_date():
    explorer = labkit.explore("cross")
    assert explorer.map.panel.body == ""
    explorer.map.button.click()
    drawn = explorer.map.panel.body
    assert "It fails at outer = 1, inner = 4,294,967,296." in drawn
    explorer.fields["shape"].value = "3, 1000"
    assert explorer.map.panel.body == drawn
    explorer.fields["pass"].value = "backward"
    assert explorer.map.panel.body == ""
