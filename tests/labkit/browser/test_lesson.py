"""A learner's way through lesson 01, judged by what the page shows.

It is one test, so that parallel workers do not each start a server and a browser.
"""

import re

import pytest
from playwright.sync_api import expect

import labkit
from wrapcheck.frontend import nvrtc


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles an edit, which needs NVRTC")
@pytest.mark.slow
def test_a_learner_works_through_lesson_01(open_lesson):
    page = open_lesson(1, 1024, 768)  # a projector
    run_all(page)
    expect(page.locator(".jp-CodeCell").last.locator(".jp-OutputArea")).to_contain_text(
        "There is no GPU here"
    )
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    predict(page)
    step(page)
    skip(page)
    explore(page)
    slide(page)
    change_quickly(page)
    fix(page)
    restart(page)
    page.close()
    for number, widget, act in (
        (1, "labkit.explore(", None),
        (6, "labkit.browse(", None),
        (6, "labkit.audit(", audit),
    ):
        verdict_is_in_view(open_lesson(number, 1280, 800), widget, act)


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.get_by_role("menu").get_by_text(item, exact=True).click()


def run_all(page):
    choose(page, "Run", "Run All Cells")


def cell(page, source):
    """The first code cell that has this in its source, or in the first line of it when it is folded."""
    return page.locator(".jp-CodeCell", has=page.locator(".jp-Cell-inputWrapper", has_text=source)).first


def output(page, source):
    return cell(page, source).locator(".jp-OutputArea")


def controls(page, source):
    """The live widget of a cell, without the static copy that stands beside it."""
    return output(page, source).locator(".labkit").first


def shows(place, text):
    place.scroll_into_view_if_needed()  # JupyterLab does not lay out a cell that is out of view
    expect(place).to_contain_text(text, use_inner_text=True)


def predict(page):
    question = controls(page, "Predict (run this cell)")
    commit = question.get_by_role("button", name="Commit to this answer")
    expect(commit).to_be_disabled()
    expect(page.get_by_text("Nothing at all is written").filter(visible=True)).to_have_count(0)
    expect(
        page.locator(".jp-Notebook").get_by_role("heading", name="Key points", include_hidden=True)
    ).to_be_hidden()
    expect(page.locator(".jp-OutputArea").get_by_text("never written").filter(visible=True)).to_have_count(0)
    question.get_by_label("It works, because").check()
    commit.click()
    shows(question, "Not this time. You predicted: It works")
    shows(question, "The answer: There is no error, but the result is wrong")
    expect(question.get_by_label("CUDA refuses the launch")).to_be_disabled()
    expect(output(page, "Check your prediction").get_by_text("Show the answer")).to_be_hidden()


def skip(page):
    expect(controls(page, 'labkit.exercise("lerp/widen")')).to_be_hidden()
    page.get_by_text("Skip this question").filter(visible=True).click()
    expect(page.get_by_text("Show the answer").filter(visible=True)).to_have_count(1)


def step(page):
    stepper = controls(page, "labkit.step(report)")
    shows(stepper, re.compile(r"Step 1 of \d+\s+host code"))
    stepper.get_by_role("button", name="Next").click()
    shows(stepper, "Step 2 of")
    explanation = page.locator(".jp-RenderedMarkdown").get_by_text("the call itself narrows it")
    expect(explanation).to_be_hidden()
    stepper.get_by_role("button", name="Jump to where it goes wrong").click()
    expect(explanation).to_be_visible()
    row = stepper.get_by_role("row").filter(has_text="out_size")
    shows(row, re.compile(r"int\s+✗\s-2,147,483,648\s+2,147,483,648\s+10000000 00000000 00000000 00000000"))
    here, last = map(int, re.search(r"Step (\d+) of (\d+)", stepper.inner_text()).groups())
    for position in range(here + 1, last + 1):
        stepper.get_by_role("button", name="Next").click()
        shows(stepper, f"Step {position} of")
    shows(stepper, "the thread ends")
    expect(stepper.get_by_role("button", name="Next")).to_be_disabled()
    expect(stepper.get_by_role("button", name="Back")).to_be_focused()


def enter(explorer, size):
    box = explorer.get_by_label("shape", exact=True)
    box.fill(size)
    box.press("Enter")


def shows_run(explorer, verdict, size, version="buggy"):
    shows(explorer, re.compile(rf"{verdict}(, proved)?\s+lerp \({version}\) shape={size} "))
    expect(
        explorer.get_by_role("img", name=re.compile(rf"\({version}\) shape={size} ")).first
    ).to_be_visible()


def explore(page):
    explorer = controls(page, "labkit.explore(")
    shows_run(explorer, "Bug", 2**31)
    static_copy = output(page, "labkit.explore(").locator("[class^='labkit-']").last
    expect(static_copy).to_contain_text("lerp (buggy)")
    expect(static_copy).to_be_hidden()
    # Each size differs from the one before, so an old result cannot pass for a new one.
    for typed, verdict, size in [
        ("2^31+1", "Bug", 2**31 + 1),
        ("2**31", "Bug", 2**31),
        ("2.2e9", "Bug", 2_200_000_000),
        ("2**31 - 1", "Clean", 2**31 - 1),
        ("2_147_483_648", "Bug", 2**31),
    ]:
        enter(explorer, typed)
        shows_run(explorer, verdict, size)
    shows(explorer, "out_size should be 2,147,483,648, but in 32 bits it is -2,147,483,648")
    shows(explorer, "12.0 GiB")
    expect(explorer.get_by_role("img", name=re.compile(r"dx \(.*?never written")).first).to_be_visible()

    enter(explorer, "2,281,701,379")
    shows(explorer, "What do the commas mean?")
    expect(explorer).not_to_contain_text("lerp (buggy)")
    explorer.get_by_role("button", name="They mark thousands").click()
    shows_run(explorer, "Bug", 2_281_701_379)

    enter(explorer, "<b>lots</b>")
    shows(explorer, re.compile(r"This cannot run[\s\S]*<b>lots</b>"))
    expect(explorer).not_to_contain_text("lerp (buggy)")
    explorer.get_by_role("button", name="a weight for each element").click()
    shows(explorer, "stopped by an error")
    explorer.get_by_role("button", name="2^32 + 1", exact=True).click()
    shows_run(explorer, "Bug", 2**32 + 1)
    explorer.get_by_label("version").select_option("fixed")
    shows_run(explorer, "Clean", 2**32 + 1, "fixed")
    explorer.get_by_label("version").select_option("buggy")
    shows_run(explorer, "Bug", 2**32 + 1)


def slide(page):
    explorer = controls(page, "labkit.explore(")
    enter(explorer, "2^31")
    shows_run(explorer, "Bug", 2**31)
    shows(explorer, "first failure on this strip: 2_147_483_648")
    for key, verdict, size in [("ArrowLeft", "Clean", 2**31 - 1), ("ArrowUp", "Bug", 2**31)]:
        explorer.get_by_role("slider").press(key)
        shows_run(explorer, verdict, size)
        expect(explorer.get_by_role("slider")).to_be_focused()


def restart(page):
    """The first question was answered and the second skipped, so neither hides the lesson again."""
    choose(page, "Kernel", "Restart Kernel and Run All Cells…")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(page.locator(".jp-CodeCell").last.locator(".jp-InputPrompt")).to_have_text("[*]:")
    expect(page.locator(".jp-CodeCell").last.locator(".jp-InputPrompt")).to_have_text(re.compile(r"\d"))
    shows(output(page, "Check your prediction"), "Not this time. You predicted: It works")
    expect(page.locator(".labkit .labkit-skip")).to_have_count(0)


def audit(widget):
    widget.get_by_role("button", name="f", exact=True).click()  # the longest snippet
    widget.get_by_label("widen").check()
    enter(widget, "2^31+1, 1")


def verdict_is_in_view(page, source, act):
    """With the widget at the top of the notebook's window. Only the cells that it needs are run."""
    for needed in ("import labkit", source):
        cell(page, needed).locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
    widget = controls(page, source)
    if act:
        act(widget)
    verdict = widget.get_by_text(re.compile("✗ Bug|✓ Clean|✓ Snippet")).first.locator("xpath=../..")
    expect(verdict).to_be_visible()
    top, card = widget.bounding_box()["y"], verdict.bounding_box()
    window = page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
    assert card["y"] + min(card["height"], 120) - top < window - 60  # which leaves room for the cell's code
    page.close()


def change_quickly(page):
    explorer = controls(page, "labkit.explore(")
    for size in ("2^32+2^30", "oops", "2^33+2^30", "2^31", "1000"):
        enter(explorer, size)
    shows_run(explorer, "Clean", 1000)
    # The kernel answers the stepper after all of those, so a late result would have landed by then.
    stepper = controls(page, "labkit.step(report)")
    stepper.get_by_role("button", name="Back").click()
    expect(stepper.get_by_role("button", name="Next")).to_be_enabled()
    shows_run(explorer, "Clean", 1000)
    expect(explorer).not_to_contain_text("Running")
    expect(explorer.get_by_label("shape", exact=True)).to_have_value("1000")


def fix(page):
    exercise, verdict = cell(page, "%%exercise lerp/widen"), output(page, "%%exercise lerp/widen")
    starter = labkit.exercise("lerp/widen").starter

    def submit(size_type):
        source = re.sub(r"\bint (?=\w+_size)", f"{size_type} ", starter)
        exercise.locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(f"%%exercise lerp/widen\n{source}")
        page.keyboard.press("Control+Enter")

    shows(verdict, "This is the starter, unchanged")
    expect(exercise.locator(".cm-content")).to_have_attribute("data-language", "cpp")
    submit("unsigned")
    shows(verdict, "Not yet: it fails at shape=2^32")
    shows(verdict, "unsigned has the same 32 bits")
    hint = verdict.get_by_text("What is it compared with?")
    expect(hint).to_be_hidden()
    verdict.get_by_text("Hint 1 of").click()
    expect(hint).to_be_visible()
    submit("long long")  # right, and not the listed solution
    shows(verdict, "Passed: right in all")
