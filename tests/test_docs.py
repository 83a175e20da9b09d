"""Runs the reference pages' examples, holds the pages to the code, and follows every link and path."""

import ast
import dataclasses
import doctest
import inspect
import json
import re
import shlex
import shutil
import types
from pathlib import Path

import pytest
import yaml

import labkit
from labkit import cli
from labkit.widgets import magics
from wrapcheck.frontend import nvrtc
from wrapcheck.model import report, verdict

pytestmark = pytest.mark.every_case

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "docs/README.md", *MANUAL, ROOT / "corpus/README.md"]
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))
EXAMPLES = {
    "README.md": ["cupy"],
    "docs/check/python.md": ["triton", "torch"],
    "docs/learn/notebook-api.md": [],
    "docs/check/grow.md": ["triton", "torch"],
    "docs/check/tutorial.md": ["triton", "torch"],
    **{f"docs/check/{name}.md": [] for name in ("api", "ci", "cli", "launch-file", "launchers", "patches")},
}
# A fenced block, and the paragraph above it if that is only a file's name: the block is then that file.
BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


API = read("docs/check/api.md") + read("docs/learn/notebook-api.md")


def includes(whole, part):
    if isinstance(part, dict):
        return all(includes(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(includes, whole, part))
    return whole == part


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_do_what_they_say(name, tmp_path, monkeypatch, capsys):
    for package in EXAMPLES[name]:
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    variables, printed = {}, ""
    monkeypatch.setattr(
        "IPython.core.getipython.get_ipython", lambda: types.SimpleNamespace(user_ns=variables)
    )
    blocks = BLOCK.findall(read(name))
    assert blocks
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, variables, name, name, 0)
            assert doctest.DocTestRunner(verbose=False).run(example, clear_globs=False).failed == 0
            variables.update(example.globs)
        elif language == "ipython":
            line, cell = text.removeprefix("%%check_kernel").split("\n", 1)
            magics.check_kernel(line, cell)
        elif language == "sh":
            for line in text.splitlines():
                command, _, status = line.partition("# status")
                if status:  # a line with none needs a GPU, or opens a browser
                    assert cli.main(shlex.split(command)[1:]) == int(status), line
                    printed = capsys.readouterr().out
        elif language == "text":
            assert printed == text
        elif language == "excerpt":
            assert " ".join(text.split()) in " ".join(printed.split())
        elif language == "yaml":
            (job,) = yaml.safe_load(text)["jobs"].values()
            (command,) = (step["run"] for step in job["steps"] if step.get("run", "").startswith("labkit"))
            shutil.copytree(".", "checks")
            assert cli.main(shlex.split(command)[1:]) == 0
            assert Path(job["steps"][-1]["with"]["sarif_file"]).is_file()
        elif language not in ("console", "cpp"):  # those need a project of one's own
            assert language == "json" and includes(json.loads(printed), json.loads(text)), text


def documented_signature(function):
    """As the page writes one: the parameters' names, with no types or defaults."""
    signature = inspect.signature(function)
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


@pytest.mark.parametrize("name", sorted(set(labkit.__all__) - {"LabkitError", "Report"}))
def test_each_export_is_documented_with_its_parameters(name):
    assert f"`{name}{documented_signature(getattr(labkit, name))}`" in API


@pytest.mark.parametrize("name", ["run", "source", "gpu_bytes", "raw_kernel"])
def test_each_method_of_an_op_is_documented_with_its_parameters(name):
    assert f"`{name}{documented_signature(getattr(labkit.op('lerp'), name))}`" in API


def test_each_field_of_a_report_is_documented():
    parts = [part for part in vars(report).values() if dataclasses.is_dataclass(part)]
    fields = {field.name for part in parts for field in dataclasses.fields(part) if field.name[0] != "_"}
    fields -= {"observed", "refusal"}  # private: users read them as `outcome` and `message`
    fields |= {name for name, member in vars(report.Report).items() if isinstance(member, property)}
    choices = (report.Outcome, report.Kind, report.Sink, report.State, verdict.OpenKind)
    words = {word for choice in choices for word in choice.__args__}
    assert (fields | words) - set(re.findall(r"`(\w+)`", API)) == set()


@pytest.mark.parametrize("name", cli.labkit.commands)
def test_each_option_of_a_command_is_documented(name):
    assert f"| [`{name}`](#labkit-{name}) |" in read("docs/check/cli.md")
    section = read("docs/check/cli.md").split(f"\n## labkit {name}\n")[1].split("\n## ")[0]
    flags = {flag for parameter in cli.labkit.commands[name].params for flag in parameter.opts}
    flags -= {"--help", "--launch"} if name != "check" else set()  # `lab` gives --no-launch instead
    assert [flag for flag in flags if flag.startswith("-") and flag not in section] == []


def prose(page):
    text = page.read_text(encoding="utf-8")
    if page in LESSONS:
        cells = json.loads(text)["cells"]
        text = "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return BLOCK.sub("", text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + LESSONS, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_path_that_is_named_exists():
    folders = "benchmarks|binder|corpus|docs|labkit|notebooks|tests|tools|wrapcheck"
    named = [
        (page.name, path)
        for page in PAGES + LESSONS
        for path in re.findall(rf"`((?:{folders})/[\w./-]*)`", prose(page))
    ]
    for source in (
        path for folder in ("labkit", "wrapcheck", "tools") for path in (ROOT / folder).rglob("*.py")
    ):
        named += [(source.name, path) for path in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8"))]
    examples = ("labkit/ops/twice/", "corpus/FOLDER/")  # the reader makes these
    assert len(named) > 20
    assert [pair for pair in named if not ((ROOT / pair[1]).exists() or pair[1].startswith(examples))] == []


def test_the_index_lists_every_page():
    index = read("docs/README.md")
    assert [page.name for page in MANUAL if f"({page.parent.name}/{page.name})" not in index] == []


def test_troubleshooting_quotes_only_what_labkit_says():
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "wrapcheck").rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    said = "\n".join(node.value for node in nodes if isinstance(getattr(node, "value", None), str))
    cells = re.findall(r'^\| (".*?") \|', read("docs/check/troubleshooting.md"), re.MULTILINE)
    quoted = [words for cell in cells for words in re.findall(r'"(.*?)"', cell)]
    assert len(quoted) > 40 and [words for words in quoted if words not in said] == []


def test_an_inconclusive_report_points_to_troubleshooting():
    source = "__global__ void k(float* x, const int* at) { x[at[0]] = 1; }"
    launch = labkit.Launch(1, 1, {"x": labkit.Tensor(8), "at": labkit.Tensor(1, "int32")})
    assert "docs/check/troubleshooting.md" in str(labkit.check_kernel(source, launch))
