"""Lessons by keyboard alone, on a laptop and on a monitor, with no answer in sight before its time.

The lessons share one test, so that parallel workers do not each start a server.
"""

import re

import pytest
from playwright.sync_api import expect

from labkit import workbook
from tools import notebooks


@pytest.mark.slow
def test_the_keyboard_carries_a_learner_past_each_question(open_lesson):
    page = open_lesson(0, 1280, 800)
    answer(page, "44", "As you predicted", "The number 256 needs 9 bits")
    answer(page, "2^32", "Not this time", "It turns negative in an")
    run_on_to(page, "Key points")
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    page.close()

    page = open_lesson(1, 1920, 950)
    answer(
        page, "CUDA refuses the launch", "Not this time", "Putting a value into a type that cannot hold it"
    )


@pytest.mark.slow
def test_a_static_page_keeps_its_answers_and_has_controls_that_work(browser):
    page = browser.new_page()
    page.route("**", lambda request: request.abort())  # nbconvert's pages ask for MathJax
    page.set_content(notebooks._page(workbook.lessons()[1]).decode())
    explanation = page.get_by_text("Putting a value into a type that cannot hold it")
    expect(explanation).to_be_hidden()
    page.get_by_text("open this to read on").first.click()
    expect(explanation).to_be_visible()
    expect(page.locator(".jp-RenderedHTML pre").first).to_have_css("font-family", re.compile("monospace"))

    explorer, stepper = (page.locator(".labkit-frames").nth(k) for k in range(2))
    explorer.get_by_role("button", name="2^31 - 1", exact=True).click()
    expect(explorer.locator(".labkit-frame:visible")).to_contain_text("Clean, proved")
    explorer.get_by_role("slider").press("End")
    expect(explorer.locator(".labkit-frame:visible")).to_contain_text(f"shape={2**34}")
    stepper.get_by_role("button", name="Next").click()
    expect(stepper.locator(".labkit-frame:visible")).to_contain_text("Step 2 of")
    expect(page.get_by_text("the call itself narrows it")).to_be_hidden()
    stepper.get_by_role("button", name="Jump").click()
    expect(page.get_by_text("the call itself narrows it")).to_be_visible()


def active(page):
    return page.locator(".jp-Cell.jp-mod-active")


def position(page):
    return int(active(page).get_attribute("data-windowed-list-index"))


def run(page):
    index = position(page)
    page.keyboard.press("Shift+Enter")
    expect(active(page)).to_have_attribute("data-windowed-list-index", str(index + 1))
    expect(active(page)).to_be_focused()


def run_on_to(page, text):
    while text not in active(page).text_content():
        run(page)


def tab_to(page, control, key):
    for _ in range(12):
        if control.evaluate("control => control === document.activeElement"):
            break
        page.keyboard.press(key)
    expect(control).to_be_focused()


def answer(page, option, feedback, explanation):
    spoiler = page.locator(".jp-RenderedMarkdown").get_by_text(explanation)
    run_on_to(page, "Predict (run this cell)")
    expect(spoiler).to_be_hidden()
    index = position(page)
    question = page.locator(f'.jp-Cell[data-windowed-list-index="{index}"] .labkit')
    choice, commit = question.get_by_label(option, exact=True), question.get_by_role("button").first
    run(page)
    expect(choice).to_be_in_viewport()

    run_on_to(page, "Check your prediction")  # too far
    check = page.locator(f'.jp-Cell[data-windowed-list-index="{position(page)}"]')
    run(page)
    folded = page.get_by_text("Show the answer")
    expect(folded.last).to_be_attached()
    expect(page.locator(f'.jp-Cell[data-windowed-list-index="{index}"] ~ * > :visible')).to_have_count(0)

    tab_to(page, choice, "Shift+Tab")
    page.keyboard.press("Space")
    for key in ("ArrowUp", "ArrowDown"):
        page.keyboard.press(key)
    expect(choice).to_be_focused()
    expect(commit).to_be_enabled()
    tab_to(page, commit, "Tab")
    page.keyboard.press("Enter")
    expect(question).to_contain_text(feedback)
    expect(folded.filter(visible=True)).to_have_count(0)

    run(page)  # the question again, which keeps the choice
    run_on_to(page, "Check your prediction")
    run(page)
    expect(check).to_contain_text(re.compile(f"{feedback}.*{re.escape(option)}"))
    expect(choice).to_be_checked()
    expect(spoiler).to_be_visible()
