"""The solved copy runs without NVRTC, and nbval notices when a kernel changes."""

import os
import sys
from pathlib import Path

import pytest

from labkit import workbook
from tools import notebooks

NBVAL = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "notebooks/01_lerp.ipynb"]
WITHOUT_CUDA = os.pathsep.join([str(Path(__file__).with_name("no_cuda")), str(notebooks.ROOT)])


@pytest.mark.parametrize("name", [path.name for path in workbook.lessons()])
def test_the_solved_copy_runs_without_nvrtc(name, tmp_path):
    workbook.lab(tmp_path, solved=True, launch=False)
    notebook = notebooks.parse((tmp_path / name).read_bytes())
    notebooks.execute(notebook, tmp_path, PYTHONPATH=WITHOUT_CUDA)
    for cell in notebook.cells:
        if cell.cell_type == "code" and cell.source.startswith("%%exercise"):
            assert "Passed" in cell.outputs[-1].data["text/plain"]


def test_nbval_is_green_when_it_must_compile_the_same_kernels(clone, run):
    (clone / "labkit/shipped.zip").unlink()
    run(*NBVAL, cwd=clone, PYTHONPATH=clone)


@pytest.mark.parametrize(("old", "new"), [("buggy", "fixed"), ("fixed", "buggy")], ids=["repair", "break"])
def test_nbval_is_red_when_a_kernel_changes(old, new, clone, run):
    lerp = clone / "labkit/ops/lerp"
    before, after = ((lerp / f"{name}.cu").read_text(encoding="utf-8") for name in (old, new))
    # The exercises are edits of the old text, so it stays in the file, out of the compiler's sight.
    (lerp / f"{old}.cu").write_text(f"{after}#if 0\n{before}#endif\n", encoding="utf-8")
    assert "AssertionError" in run(*NBVAL, cwd=clone, status=1, PYTHONPATH=clone), "no verdict was asserted"
