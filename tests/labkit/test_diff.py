"""`labkit check --diff`, and the fold that `%%check_kernel` shows."""

import json
import os
import shutil
import subprocess
import types
from pathlib import Path

import pytest

import labkit
from labkit import cli, views
from labkit.widgets import magics

SOURCE = """// {comment}
__global__ void scale(float* x, int cols) {{
    int row = blockIdx.x;
    x[{cast}row * cols + threadIdx.x] *= 2; }}"""
BUGGY = SOURCE.format(comment="<b>", cast="")
LAUNCH = {
    "sizes": {"rows": 600_000},
    "grid": "rows",
    "block": 256,
    "args": [{"name": "x", "shape": ["rows", 4096], "dtype": "float32"}, {"name": "cols", "value": 4096}],
}


@pytest.fixture
def diff(tmp_path, monkeypatch, capsysbinary):
    """Gives the status, stdout and stderr, and checks that no file has changed."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("launch.json").write_text(json.dumps(LAUNCH))
    Path("scale.cu").write_text(BUGGY)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(file="scale.cu", *options):
        before = contents()
        status = cli.main(["check", str(file), "--launch", "launch.json", "--diff", *options])
        assert contents() == before
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run


def git_apply(patch, folder="."):
    if not shutil.which("git"):
        pytest.skip("needs git")
    settings = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", "apply"], input=patch, cwd=folder, env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_stdout_is_only_the_diff_and_stderr_says_what_was_proved(diff):
    status, out, err = diff()
    assert status == 1
    assert out.decode().splitlines() == [
        "--- a/scale.cu",
        "+++ b/scale.cu",
        "@@ -1,4 +1,4 @@",
        " // <b>",
        " __global__ void scale(float* x, int cols) {",
        "     int row = blockIdx.x;",
        "-    x[row * cols + threadIdx.x] *= 2; }",
        "\\ No newline at end of file",
        "+    x[(long long)row * cols + threadIdx.x] *= 2; }",
        "\\ No newline at end of file",
    ]
    assert "Without the patch: On line 4, `row * cols`" in err
    assert "Proved for all 600,000 blocks" in err and "Other sizes were not checked" in err
    git_apply(out)
    assert diff() == (0, b"", "making check 1, with 0 edits\nNo patch. The launch is clean as it is.\n")


@pytest.mark.parametrize(
    ("encoding", "newline", "comment"),
    [
        ("utf-8", "\r\n", "größer\xa0\f"),
        ("utf-8", "\r", "old"),
        ("utf-8", "\r\r\n", "twice converted"),
        ("utf-8-sig", "\n", "行"),
        ("cp1252", "\r\n", "Größe über alles, déjà vu"),
        ("gb18030", "\n", "每个线程处理一个元素"),
        ("cp932", "\n", "各スレッドは一つの要素を処理する"),
        ("utf-16", "\r\n", "größer"),
    ],
)
def test_a_patch_changes_no_other_byte(diff, encoding, newline, comment):
    def saved(cast):
        return (SOURCE.format(comment=comment, cast=cast) + "\n").replace("\n", newline).encode(encoding)

    Path("scale.cu").write_bytes(saved(""))
    git_apply(diff()[1])
    assert Path("scale.cu").read_bytes() == saved("(long long)")


def test_a_header_in_a_subfolder_is_patched(diff):
    header = Path("my headers", "größe.cuh")
    header.parent.mkdir()
    header.write_text(BUGGY)
    Path("main.cu").write_text('#include "größe.cuh"\n', encoding="utf-8")
    git_apply(diff("main.cu", "-I", "my headers", "--kernel", "scale")[1])
    assert "(long long)row" in header.read_text()


def test_a_file_outside_this_folder_is_named_from_its_own(diff, tmp_path):
    (tmp_path / "outside.cu").write_text(BUGGY)
    _, out, err = diff("../outside.cu")
    assert f"apply the patch in {tmp_path.resolve()}." in err
    git_apply(out, tmp_path)
    assert "(long long)row" in (tmp_path / "outside.cu").read_text()


@pytest.mark.slow
def test_a_search_is_patched_until_it_is_proved_for_all_sizes(diff):
    status, out, err = diff("scale.cu", "--vary", "rows", "--timeout", "600")
    assert (status, out.count(b"(long long)")) == (1, 1)
    assert "Proved for all sizes: rows from 1 to 16,777,216" in err


@pytest.mark.slow
def test_the_limit_of_a_grid_gets_a_size_check(diff):
    _, out, err = diff("scale.cu", "--vary", "rows", "--up-to", "2^33")
    assert "verified only where this size check holds" in err and "Size check: `rows <= 2147483647`" in err
    git_apply(out)
    status, out, err = diff("scale.cu", "--size", "rows=2^32")
    assert (status, out) == (1, b"")
    assert "A wider type cannot fix this" in err and "Size check: `rows <= 2147483647`" in err


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["scale.cu", "--json"], "cannot be used with --json"),
        (["scale.cu", "--nvcc", ""], "cannot be checked with nvcc"),
        (["scale.ptx"], "needs the source file"),
        (["absent.cu"], "cannot read absent.cu"),
    ],
)
def test_bad_input_is_an_error(diff, words, cause):
    status, out, err = diff(*words)
    assert (status, out) == (2, b"") and cause in err


def test_the_report_of_a_cell_has_the_patch_in_a_fold(monkeypatch):
    shell = types.SimpleNamespace(user_ns={"launch": LAUNCH})
    monkeypatch.setattr("IPython.core.getipython.get_ipython", lambda: shell)
    source = BUGGY + "  // <i>"
    report = magics.check_kernel("launch", source)
    fold = views.html(report).partition("A patch that was checked</summary>")[2].partition("</details>")[0]
    assert "+   5" in fold and "Proved for all 600,000 blocks" in fold and "&lt;i&gt;" in fold
    assert "+    x[(long long)row * cols + threadIdx.x] *= 2; }" in str(report)
    plain = labkit.check_kernel(f"\n{source}\n", LAUNCH)
    assert report.to_json() == plain.to_json()
    assert "patch" not in views.html(plain)
    assert "patch" not in views.html(magics.check_kernel("launch --size rows=10", BUGGY))
