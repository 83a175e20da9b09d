"""The lessons are stored in a form that nbval can fail, and the tools that keep them so work."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import labkit
from labkit import ops, workbook
from labkit.ops.exercise import edited
from tools import cells, notebooks
from wrapcheck.frontend import nvrtc

LESSONS = workbook.lessons()
NUMBERED = LESSONS[:-1]  # the last is the primer
RUN_IT = r"(?i)\brun (this|the|each|both) cells?|Shift\+Enter"
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def load(path):
    return notebooks.parse(path.read_bytes())


def tool(*words):
    return CliRunner().invoke(notebooks.main, [str(word) for word in words])


def test_the_lessons_are_numbered_from_zero():
    assert LESSONS[0].name == "00_start_here.ipynb"
    assert [int(path.name[:2]) for path in NUMBERED] == list(range(len(NUMBERED)))


@each_lesson
@pytest.mark.every_case
def test_a_lesson_is_stored_well(path):
    following = next((later.name for later in NUMBERED if later > path), None)
    assert notebooks.problems(load(path), following) == [], "see CONTRIBUTING.md"


@each_lesson
def test_links_lead_to_files_that_a_learner_gets(path):
    prose = "\n".join(cell.source for cell in load(path).cells if cell.cell_type == "markdown")
    targets = re.findall(r"\]\(([^)#:\s]+\.\w+)[#)]", re.sub(r"`[^`]*`", "", prose))
    assert [name for name in targets if path.parent / unquote(name) not in workbook.files()] == []


@each_lesson
def test_a_lesson_states_its_part_its_minutes_and_its_objectives(path):
    opening = load(path).cells[0].source
    assert re.search(r"\*\*(Core|Practice|Elective|Optional), about \d+ minutes", opening)
    assert "After this lesson you can:" in opening


@each_lesson
def test_no_test_scaffolding_is_in_a_lesson(path):
    code = "\n".join(cell.source for cell in load(path).cells if cell.cell_type == "code")
    assert not re.search(r"^ *assert ", code, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "file", "old", "new"),
    [
        (0, "start/fill.cu", "int i = blockIdx", "short i = blockIdx"),
        (1, "lerp/fixed.cu", "GRID_LOOP(int64_t", "GRID_LOOP(int"),
        (2, "cross/fixed.cu", "int64_t offset", "int offset"),
        (3, "grid_sample/buggy.cu", "int input_offset = image", "int64_t input_offset = 1LL * image"),
        (4, "allclose/fixed.cu", "n - 1 + blocks * threads <=", "n <="),
    ],
)
def test_a_changed_verdict_fails_nbval(tmp_path, number, file, old, new):
    shutil.copytree(notebooks.ROOT / "labkit", tmp_path / "labkit")
    kernel = tmp_path / "labkit" / "ops" / file
    kernel.write_text(edited(kernel.read_text(encoding="utf-8"), [(old, new)]), encoding="utf-8")
    lesson = load(LESSONS[number])
    shows_source = ("labkit.show_source(", "labkit.diff(", "%%exercise")  # which differ whatever the verdict
    lesson.cells = [cell for cell in lesson.cells if not any(text in cell.source for text in shows_source)]
    lesson.cells.insert(0, new_code_cell('import labkit\nfill = labkit.op("start/fill")'))
    notebooks.write(lesson, tmp_path / "lesson.ipynb")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", "--nbval", "--nbval-current-env", "lesson.ipynb"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(notebooks.ROOT)])},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 1 and "Cell outputs differ" in done.stdout, done.stdout[-2000:]


@each_lesson
def test_open_code_fits_a_window_of_1024_pixels(path):
    """An exercise's cell wraps its lines."""
    shown = (c.source for c in load(path).cells if c.cell_type == "code" and not cells.is_folded(c))
    lines = (line for text in shown if not text.startswith("%%exercise") for line in text.split("\n"))
    assert [line for line in lines if len(line) > 72] == []


@each_lesson
def test_exercise_cells_hold_their_starters(path):
    for cell in load(path).cells:
        if cell.cell_type == "code" and cell.source.startswith("%%exercise"):
            line, _, body = cell.source.partition("\n")
            assert body.strip() == labkit.exercise(line.split()[1]).starter.strip()


@pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
@pytest.mark.slow
def test_an_edit_in_a_notebook_is_compiled_and_passes(tmp_path):
    name = ops.get("lerp").exercises[0].name
    edit = f"%%exercise {name}\n{labkit.exercise(name).solution}// in no archive\n"
    notebook = new_notebook(cells=[new_code_cell(s) for s in ("import labkit", edit, "assert _.passed")])
    notebooks.execute(notebook, tmp_path, LABKIT_CACHE=str(tmp_path))
    assert list(tmp_path.glob("*.gz"))


def sound():
    shown = new_code_cell("print(1)", execution_count=2, outputs=[new_output("stream", text="1\n")])
    notebook = new_notebook(cells=[shown, new_markdown_cell("[Next](01_b.ipynb)")])
    notebooks.put_setup_cell(notebook)
    return notebook


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"outputs": []}, "no stored output"),
        ({"execution_count": None}, "execution counts"),
        ({"execution_count": 7}, "execution counts"),
        ({"outputs": [new_output("error", ename="E", evalue="", traceback=[])]}, "an error"),
        ({"outputs": [new_output("stream", text="in /home/someone/x")]}, "/home/someone"),
        ({"outputs": [new_output("stream", text=r"in C:\Users\someone")]}, "a path"),
        ({"metadata": {"tags": ["nbval-skip"]}}, "skipped"),
        ({"metadata": {"tags": ["raises-exception"]}}, "allowed to raise"),
        ({"metadata": {"tags": ["setup"]}}, "set-up cell"),
    ],
)
def test_a_flawed_cell_is_rejected(change, complaint):
    notebook = sound()
    assert notebooks.problems(notebook, "01_b.ipynb") == []
    notebook.cells[1].update(change)
    (problem,) = notebooks.problems(notebook, "01_b.ipynb")
    assert complaint in problem


FOLDED = {"jupyter": {"source_hidden": True}}
WHY = '<details class="labkit-why"><summary>Why</summary>Because.</details>'


def questioning():
    shown = [new_output("stream", text="1")]
    return new_notebook(
        cells=[
            new_markdown_cell("# A lesson"),
            new_code_cell("guess = labkit.predict('Well?', [1, 2])", metadata=FOLDED),
            new_code_cell("runs = [n for n in (1, 2)]"),
            new_code_cell(
                f"# @title Check\n{cells.GUARD} guess runs\nguess.reveal(runs[0])", metadata=FOLDED
            ),
            new_code_cell("runs", outputs=shown),
            new_markdown_cell(WHY),
            new_code_cell("later = [n for n in (3, 4)]"),
        ]
    )


@pytest.mark.parametrize(
    ("index", "change", "complaint"),
    [
        (1, {"metadata": {}}, "holds an answer"),
        (3, {"metadata": {}}, "holds an answer"),
        (5, {"source": "It is 1, because."}, "prose under an answer"),
        (4, {"outputs": []}, "will not open"),
        (6, {"source": "runs = []"}, "more than one cell sets what another reads: runs"),
        (3, {"source": "# @title Check\nguess.reveal(runs[0])"}, "out of date"),
    ],
)
def test_a_spoiler_or_a_reused_variable_is_rejected(index, change, complaint):
    notebook = questioning()
    assert cells.problems(notebook) == []
    notebook.cells[index].update(change)
    (problem,) = cells.problems(notebook)
    assert complaint in problem


@pytest.mark.slow
def test_a_static_page_hides_folded_source_and_stops_at_each_question():
    page = BeautifulSoup(notebooks._page(LESSONS[1]), "html.parser")
    assert "@title" not in page.body.text and "labkit.predict" not in page.body.text
    assert "lerp.run" in page.body.text
    assert len(page.select(".jp-Cell details.labkit-skip")) == 2
    assert not re.search(RUN_IT, page.body.text)


@each_lesson
def test_no_prose_of_a_static_page_asks_to_run_a_cell(path):
    kept = (cell for cell in load(path).cells if "live" not in cell.metadata.get("tags", ()))
    prose = "\n".join(cell.source for cell in kept if cell.cell_type == "markdown")
    assert not re.search(RUN_IT, prose)


def test_no_setup_cell_and_no_link_are_rejected():
    notebook = sound()
    assert notebooks.problems(notebook, "02_c.ipynb") == ["it has no link to 02_c.ipynb"]
    del notebook.cells[0]
    assert "set-up cell" in notebooks.problems(notebook, None)[0]


@pytest.mark.slow
def test_refresh_is_repeatable_and_keeps_a_failing_notebook(tmp_path):
    good, bad = tmp_path / "good.ipynb", tmp_path / "bad.ipynb"
    code = "import ipywidgets\nprint(sys.prefix)\nipywidgets.Text()"
    notebooks.write(new_notebook(cells=[new_code_cell(code)]), good)
    notebooks.write(new_notebook(cells=[new_code_cell("1 / 0")]), bad)
    assert tool("refresh", good).exit_code == 0
    assert notebooks.problems(load(good), None) == []
    before = good.read_bytes(), bad.read_bytes()
    assert tool("refresh", bad, good).exit_code == 1
    assert (good.read_bytes(), bad.read_bytes()) == before


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    for name in ("00_a.ipynb", "01_b.ipynb"):
        notebooks.write(sound(), tmp_path / "notebooks" / name)
    monkeypatch.setattr(workbook, "source_folder", lambda: tmp_path / "notebooks")
    (tmp_path / "pyproject.toml").write_bytes((notebooks.ROOT / "pyproject.toml").read_bytes())
    monkeypatch.setattr(notebooks, "ROOT", tmp_path)
    return tmp_path


@pytest.mark.slow
def test_html_pages_link_to_each_other(project):
    assert tool("html", project / "site").exit_code == 0
    assert 'href="01_b.html"' in (project / "site" / "index.html").read_text(encoding="utf-8")
    assert "google.colab" not in (project / "site" / "01_b.html").read_text(encoding="utf-8")


def test_links_follow_the_one_setting(project, monkeypatch):
    readme, lesson = project / "README.md", project / "notebooks" / "01_b.ipynb"
    empty = f"top\n{notebooks.LINKS_START}\n{notebooks.LINKS_END}\nend\n"
    readme.write_text(empty, encoding="utf-8")

    monkeypatch.setattr(notebooks, "repository", lambda: "https://github.com/OWNER/NAME.git")
    assert tool("links").exit_code == 0
    assert "/v2/gh/OWNER/NAME/HEAD?labpath=workbook%2F00_a.ipynb" in readme.read_text(encoding="utf-8")
    assert "/github/OWNER/NAME/blob/main/notebooks/00_a.ipynb" in readme.read_text(encoding="utf-8")
    assert "git+https://github.com/OWNER/NAME.git" in load(lesson).cells[0].source

    monkeypatch.setattr(notebooks, "repository", lambda: "")
    assert tool("links").exit_code == 0
    assert readme.read_text(encoding="utf-8") == empty
    assert "Upload" in load(lesson).cells[0].source
