"""Follows the steps of "Adding an op" in docs/internals/architecture.md."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.slow
def test_the_documented_op_works_with_no_other_change(tmp_path):
    page = (ROOT / "docs" / "internals" / "architecture.md").read_text(encoding="utf-8")
    cuda, python = (
        textwrap.dedent(re.search(rf"(?s)```{kind}\n(.*?)```", page)[1]) for kind in ("cuda", "py")
    )
    folder = shutil.copytree(ROOT / "labkit", tmp_path / "labkit") / "ops" / "twice"
    folder.mkdir()
    (folder / "buggy.cu").write_text(cuda)
    (folder / "fixed.cu").write_text(cuda.replace("(int, i", "(int64_t, i"))
    (folder / "__init__.py").write_text(python)

    def run(*words):
        return subprocess.run(
            [sys.executable, "-m", "labkit", *words], cwd=tmp_path, capture_output=True, text=True
        )

    buggy, fixed = run("run", "twice"), run("run", "twice", "--version", "fixed")
    assert (buggy.returncode, fixed.returncode) == (1, 0)
    assert "On line 4, `i` should be 2,147,483,648" in buggy.stdout
