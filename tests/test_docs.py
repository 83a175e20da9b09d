"""Runs the reference pages' examples, holds the pages to the code, and follows every relative link."""

import dataclasses
import doctest
import inspect
import json
import re
import shlex
import types
from pathlib import Path

import pytest

import labkit
from labkit import cli
from labkit.widgets import magics
from wrapcheck.frontend import nvrtc
from wrapcheck.model import report, verdict

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *ROOT.glob("CHANGELOG.md"), *sorted(ROOT.glob("docs/*.md"))]
# A fenced block, and the paragraph above it if that is only a file's name: the block is then that file.
BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def includes(whole, part):
    if isinstance(part, dict):
        return all(includes(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) >= len(part) and all(map(includes, whole, part))
    return whole == part


@pytest.mark.skipif(nvrtc.version() is None, reason="compiles new source, which needs NVRTC")
@pytest.mark.parametrize("name", ["api.md", "ci.md", "cli.md", "launch-file.md", "launchers.md", "python.md"])
def test_the_examples_do_what_they_say(name, tmp_path, monkeypatch, capsys):
    for package in ("triton", "torch") if name == "python.md" else ():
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
        elif language != "console":  # that needs a project of one's own
            assert language == "json" and includes(json.loads(printed), json.loads(text)), text


def documented_signature(function):
    """As the page writes one: the parameters' names, with no types or defaults."""
    signature = inspect.signature(function)
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


@pytest.mark.parametrize("name", sorted(set(labkit.__all__) - {"LabkitError", "Report"}))
def test_each_export_is_documented_with_its_parameters(name):
    assert f"`{name}{documented_signature(getattr(labkit, name))}`" in read("api.md")


@pytest.mark.parametrize("name", ["run", "source", "gpu_bytes", "raw_kernel"])
def test_each_method_of_an_op_is_documented_with_its_parameters(name):
    assert f"`{name}{documented_signature(getattr(labkit.op('lerp'), name))}`" in read("api.md")


def test_each_field_of_a_report_is_documented():
    parts = [part for part in vars(report).values() if dataclasses.is_dataclass(part)]
    fields = {field.name for part in parts for field in dataclasses.fields(part) if field.name[0] != "_"}
    fields -= {"observed", "refusal"}  # private: users read them as `outcome` and `message`
    fields |= {name for name, member in vars(report.Report).items() if isinstance(member, property)}
    choices = (report.Outcome, report.Kind, report.Sink, report.State, verdict.OpenKind)
    words = {word for choice in choices for word in choice.__args__}
    assert (fields | words) - set(re.findall(r"`(\w+)`", read("api.md"))) == set()


@pytest.mark.parametrize("name", ["check", "kernels", "init", "ci", "run", "list", "lab", "doctor"])
def test_each_option_of_a_command_is_documented(name):
    section = read("cli.md").split(f"\n## labkit {name}\n")[1].split("\n## ")[0]
    flags = {flag for parameter in cli.labkit.commands[name].params for flag in parameter.opts}
    flags -= {"--launch"} if name == "lab" else set()  # it is the default; the page gives --no-launch
    assert [flag for flag in flags if flag.startswith("-") and flag not in section] == []


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
