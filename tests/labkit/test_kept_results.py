"""`labkit ci` keeps a result only while all of its inputs stay the same."""

import json

import numpy as np
import pytest

from wrapcheck import Entry, check_folder, list_kernels
from wrapcheck.check.project import results
from wrapcheck.frontend import nvcc, nvrtc

SOURCE = '#include "at.h"\n__global__ void k(float* x, const int* ids) { x[at(ids[0]) + SHIFT] = 1; }'
HEADER = "__device__ int at(int id) { return id; }"
LAUNCH = {
    "grid": 1,
    "block": 1,
    "args": [
        {"name": "x", "shape": 8, "dtype": "float32"},
        {"name": "ids", "shape": 1, "dtype": "int32", "fill": "ids.npy"},
    ],
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "include").mkdir()
    (tmp_path / "include/at.h").write_text(HEADER)
    (tmp_path / "k.cu").write_text(SOURCE)
    (tmp_path / "k.json").write_text(json.dumps(LAUNCH))
    np.save("ids.npy", np.array([7], np.int32))
    return tmp_path


def run(project, **options):
    """The result, and whether it was checked anew."""
    said, options = [], {"defines": ["SHIFT=0"], "include_dirs": ["include"]} | options
    (entry,) = check_folder([project], 600, said.append, **options)
    return entry.status, any(text.startswith("checking") for text in said)


CHANGES = {
    "source": lambda at: (at / "k.cu").write_text(SOURCE.replace("SHIFT", "1")),
    "header": lambda at: (at / "include/at.h").write_text(HEADER.replace("id;", "id + 1;")),
    "nearer header": lambda at: (at / "at.h").write_text(HEADER.replace("id;", "id + 1;")),
    "launch": lambda at: (at / "k.json").write_text(json.dumps(LAUNCH).replace("8", "7")),
    "array": lambda at: np.save("ids.npy", np.array([8], np.int32)),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_a_change_to_any_file_is_checked(project, change):
    assert [run(project), run(project)] == [("proved", True), ("proved", False)]
    CHANGES[change](project)
    assert run(project) == ("bug", True)


@pytest.mark.slow
def test_other_options_are_checked(project):
    assert [run(project), run(project, defines=["SHIFT=1"])] == [("proved", True), ("bug", True)]


@pytest.mark.slow
@pytest.mark.skipif(not nvcc.installed(), reason="needs nvcc")
def test_a_mark_that_is_taken_out_of_a_header_is_noticed_under_nvcc(project):
    hashed = "__device__ int at(int id) { return (unsigned)id * 2654435761u % 7u; }"
    (project / "include/at.h").write_text(f"{hashed}  // labkit: wraps\n")
    assert [run(project, nvcc=""), run(project, nvcc="")] == [("proved", True), ("proved", False)]
    (project / "include/at.h").write_text(f"{hashed}\n")
    assert run(project, nvcc="")[0] in ("bug", "inconclusive")


def test_another_release_of_the_checker_checks_again(tmp_path, monkeypatch):
    assert results.kept(tmp_path.resolve, lambda: Entry("proved")).status == "proved"
    assert results.kept(tmp_path.resolve, lambda: Entry("bug")).status == "proved"
    monkeypatch.setattr(results, "_checker", lambda: ["another"])
    assert results.kept(tmp_path.resolve, lambda: Entry("bug")).status == "bug"


@pytest.mark.slow
def test_python_is_run_each_time(project):
    pytest.importorskip("cupy")
    (project / "k.cu").unlink()
    (project / "k.json").write_text('{"launcher": "go", "args": []}')
    (project / "k.py").write_text(
        "import cupy\ndef go():\n"
        "    k = cupy.RawKernel('extern \"C\" __global__ void k(float* x) { x[7] = 1; }', 'k')\n"
        "    k((1,), (1,), (cupy.zeros(int(open('n').read()), 'float32'),))\n"
    )
    for size, status in (("8", "proved"), ("7", "bug")):
        (project / "n").write_text(size)
        assert run(project) == (status, True)


def test_a_result_is_not_kept_if_its_inputs_change_during_the_check(tmp_path):
    inputs = [tmp_path]
    results.kept(inputs.copy, lambda: inputs.append("saved") or Entry("proved"))
    assert results.kept([tmp_path].copy, lambda: Entry("bug")).status == "bug"


@pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
@pytest.mark.parametrize(
    "include",
    [
        '#define NAME "at.h"\n#include NAME',
        '/* why */ #include "at.h"',
        '#if __has_include("at.h")\n#include "at.h"\n#endif',
    ],
)
def test_a_header_counts_however_it_is_included(project, include):
    (project / "at.h").write_text(HEADER)
    (project / "k.cu").write_text(SOURCE.replace('#include "at.h"', include))
    assert run(project) == ("proved", True)
    CHANGES["nearer header"](project)
    assert run(project) == ("bug", True)


@pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
def test_a_header_in_the_working_folder_counts(project, monkeypatch):
    monkeypatch.chdir(project / "include")
    assert run(project, include_dirs=[]) == ("proved", True)
    CHANGES["header"](project)
    assert run(project, include_dirs=[]) == ("bug", True)


def test_a_macro_may_name_a_file_that_is_no_header(project):
    (project / "k.cu").write_text(f'#define SELF "k.cu"\n#define DATA "ids.npy"\n{SOURCE}')
    assert run(project) == ("proved", True)
    assert list_kernels(project / "k.cu", defines=["SHIFT=0"], include_dirs=["include"]) == ["k"]
