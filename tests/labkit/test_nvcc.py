"""Every file of the lessons is real CUDA: nvcc builds it, host code and all."""

import re
import subprocess

import pytest

from labkit import ops
from labkit.bench.cases import WIDTHS
from labkit.ops.op import INCLUDE
from wrapcheck.frontend.nvcc import installed as nvcc_installed

pytestmark = pytest.mark.skipif(nvcc_installed() is None, reason="needs nvcc")

OPS = INCLUDE.parent
# Lesson 10's programs were built by nvcc to record them, and lesson 11's are Python.
FOLDERS = sorted(
    {ops.get(name).folder for name in ops.names(unlisted=True)} - {OPS / "peers", OPS / "triton"}
)


def build(tmp_path, folder, sources):
    """One call of nvcc for them all, as each call takes seconds. A namespace keeps each apart."""
    parts = [
        "#define DTYPE_float16" * (folder.name != "sweep"),
        "#include <cuda_fp16.h>",
        '#include "labkit.cuh"',
    ]
    for number, source in enumerate(dict.fromkeys(sources)):
        parts.append(f"#undef EDGES\nnamespace file_{number} {{\n{inlined(source, folder, set())}\n}}")
    (tmp_path / "all.cu").write_text("\n".join(parts).replace('extern "C" ', ""), encoding="utf-8")
    command = [
        "nvcc",
        "-std=c++17",
        "-G",
        "-c",
        f"-I{INCLUDE}",
        "-Werror=cross-execution-space-call",
        "all.cu",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def inlined(source, folder, seen):
    def header(include):
        if include[1] in (*seen, "labkit.cuh"):
            return ""
        seen.add(include[1])
        path = next(path for path in (folder / include[1], INCLUDE / include[1]) if path.exists())
        return inlined(path.read_text(encoding="utf-8").replace("#pragma once", ""), folder, seen)

    return re.sub(r'#include "(.*)"', header, source)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_an_op_s_files_and_exercises_build(tmp_path, folder):
    sources = [path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.cu"))]
    for op in map(ops.get, ops.names(unlisted=True)):
        for exercise in op.exercises if op.folder == folder else ():
            sources += [exercise.starter, exercise.source(exercise.solution)]
    build(tmp_path, folder, sources)


@pytest.mark.slow
def test_the_benchmark_builds(tmp_path):
    build(tmp_path, OPS, [WIDTHS.source])


@pytest.mark.slow
def test_a_file_builds_just_as_it_stands(tmp_path):
    command = ["nvcc", "-std=c++17", "-c", f"-I{INCLUDE}", OPS / "lerp" / "buggy.cu"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
