"""Patches of Triton and CuPy code. Each check has a process of its own, so they are all slow."""

import pytest

import labkit
from wrapcheck import find_patch

pytestmark = pytest.mark.slow

KERNEL = """import triton
import triton.language as lang


@triton.jit
def kernel(x, width, scale, BLOCK: lang.constexpr):
    row = lang.program_id(0)  # the row, ünchanged
    {}
"""
LAUNCHER = """from kernels import kernel


def launch(x):
    kernel[(x.shape[0],)](x, x.stride(0), 0.5, BLOCK=128)
"""
CUPY = '''import cupy
import numpy as np

kernel = cupy.RawKernel(r"""
extern "C" __global__ void fill(float* x, int rows) {
    int row = blockIdx.x;
    if (row < rows) x[row * 4096 + threadIdx.x] = 1;
}""", "fill")


def launch(x):
    kernel((x.shape[0],), (128,), (x, np.int32(x.shape[0])))
'''
LAUNCH = {
    "launcher": "launch",
    "sizes": {"rows": 2**19 + 1},
    "args": [{"name": "x", "shape": ["rows", 4096], "dtype": "float32"}],
}


@pytest.fixture
def triton_patch(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    monkeypatch.chdir(tmp_path)

    def find(*lines, launcher=LAUNCHER, **options):
        (tmp_path / "kernels.py").write_text(KERNEL.format("\n    ".join(lines)), encoding="utf-8")
        (tmp_path / "main.py").write_text(launcher, encoding="utf-8")
        return find_patch(tmp_path / "main.py", LAUNCH, **options)

    return find


def added(patch):
    lines = patch.diff().decode().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+")]


def test_the_program_id_is_widened_in_the_module_that_holds_the_kernel(triton_patch, tmp_path):
    patch = triton_patch("lang.store(x + row * width + lang.arange(0, BLOCK), 1.0)", vary="rows", up_to=2**20)
    assert added(patch) == [
        "++ b/kernels.py",
        "row = lang.program_id(0).to(lang.int64)  # the row, ünchanged",
    ]
    assert "No size that was tried fails, for rows up to 1,048,576" in patch.sentences()[1]
    assert labkit.check_kernel(tmp_path / "main.py", LAUNCH).verdict == "bug"  # no edited module was cached
    (tmp_path / "kernels.py").write_bytes(*patch.files.values())
    assert labkit.check_kernel(tmp_path / "main.py", LAUNCH).verdict == "clean"


def test_a_factor_is_cast_if_the_program_id_also_goes_into_a_hash(triton_patch):
    patch = triton_patch(
        "noise = row * 1103515245  # labkit: wraps", "lang.store(x + row * width, noise * scale)"
    )
    assert added(patch)[1:] == ["lang.store(x + lang.cast(row, lang.int64) * width, noise * scale)"]


def test_a_float_is_never_cast_to_an_integer(triton_patch):
    """Cutting `scale` to 0 would make the overflow go away."""
    patch = triton_patch(
        "at = (scale * row * 8192).to(lang.int32)",
        "lang.store(x + at, ~at * scale + ~row)",
        strict=True,
    )
    assert (patch.original.verdict, patch.diff()) == ("bug", b"")


def test_an_edit_that_does_not_compile_at_a_small_size_is_refused(triton_patch):
    lines = ["last = 0", "if BLOCK < 128:", "    for k in range(width):", "        last = row"]
    launcher = LAUNCHER.replace("128", "128 if x.shape[0] > 1000 else 64")
    patch = triton_patch(*lines, "lang.store(x + row * width, last)", launcher=launcher)
    assert patch.diff() == b""
    assert "breaks the launch at rows = 512" in patch.why


@pytest.mark.parametrize(
    ("other", "line"),
    [
        ("width - row", "lang.store(x + lang.cast(row, lang.int64) * 4096, stop)"),
        (
            "lang.cast(width, lang.int64) - row",
            "row = lang.program_id(0).to(lang.int64)  # the row, ünchanged",
        ),
    ],
)
def test_an_edit_must_compile_with_int32_arguments_if_the_kernel_did(triton_patch, other, line):
    """`width` has 64 bits at this size. The launcher rejects a small one, so no check is made there."""
    launcher = LAUNCHER.replace("x.stride(0)", "x.numel()").replace("(x):", "(x):\n    assert len(x) > 1000")
    lines = ["stop = width", "if scale > 5:", f"    stop = {other}", "lang.store(x + row * 4096, stop)"]
    assert added(triton_patch(*lines, launcher=launcher))[1:] == [line]


def test_cuda_source_in_a_python_string_is_patched(tmp_path, monkeypatch):
    pytest.importorskip("cupy")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fill.py").write_text(CUPY, encoding="utf-8")
    patch = find_patch(tmp_path / "fill.py", LAUNCH)
    assert added(patch) == ["++ b/fill.py", "if (row < rows) x[(long long)row * 4096 + threadIdx.x] = 1;"]
