"""The settings, releases and other libraries that a user's Python code comes with."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import labkit
from labkit import Launcher, Tensor
from wrapcheck.capture import catching

triton = pytest.importorskip("triton", reason="needs Triton: run `make frameworks`")
torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
tl = triton.language

FITS, TOO_MANY = 2**19, 2**19 + 64  # rows of 4,096 elements


@triton.jit
def double(x, stride):
    at = x + tl.program_id(0) * stride
    tl.store(at, (tl.load(at).to(tl.float32) * 2).to(x.dtype.element_ty))


def launch(x):
    double[(len(x),)](x, 4096)


def check(function, rows=FITS, dtype=torch.float16, **options):
    with labkit.checking(**options) as checked:
        function(torch.zeros(rows, 4096, dtype=dtype, device="cuda"))
    return checked.report


def run_python(folder, text, **variables):
    (folder / "script.py").write_text(text, encoding="utf-8")
    variables |= {"PYTHONPATH": str(Path(labkit.__file__).parents[1])}
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


INTERPRETED = """
import labkit, torch, triton, triton.language as tl

@triton.jit
def start_of(row, stride):
    return row * stride

@triton.autotune([triton.Config({"BLOCK": 32})], key=[])
@triton.jit
def total(x, out, stride, BLOCK: tl.constexpr):
    row = tl.load(x + start_of(tl.program_id(0), stride) + tl.arange(0, BLOCK))
    tl.store(out + tl.program_id(0), row.sum(0) + tl.max(row + tl.zeros([BLOCK], tl.float32), 0))

def call(x):
    out = x.new_empty(len(x))
    total[(len(x),)](x, out, x.stride(0))
    return out

for rows in (2**19, 2**19 + 1):
    with labkit.checking() as checked:
        call(torch.ones(rows, 4096, device="cuda"))
    print(checked.report.verdict, [finding.line for finding in checked.report.findings[:1]])
    print(call(torch.ones(1, 32)).item())
"""


@pytest.mark.slow
def test_triton_interpret_changes_no_verdict_and_still_interprets_afterwards(tmp_path):
    assert run_python(tmp_path, INTERPRETED, TRITON_INTERPRET="1") == ["clean []", "33.0", "bug [6]", "33.0"]


@pytest.mark.skipif(not hasattr(torch.library, "wrap_triton"), reason="needs PyTorch 2.6")
def test_a_bare_wrap_triton_is_an_ordinary_launch():
    early = torch.library.wrap_triton(double)
    for wrap in (torch.library.wrap_triton, lambda _: early):
        verdicts = [
            check(lambda x, w=wrap: w(double)[(len(x),)](x, 4096), n).verdict for n in (FITS, TOO_MANY)
        ]
        assert verdicts == ["clean", "bug"]


@pytest.mark.slow
def test_torch_compile_is_named_and_is_never_clean():
    report = check(lambda x: (launch(x), torch.compile(lambda y: y.sin() + 1)(x)))
    assert report.verdict == "inconclusive" and "`torch.compile`, which labkit does not" in report.message


NUMBA = """
import labkit, numpy
def launcher():
    from numba import cuda
    @cuda.jit{signature}
    def clear(x):
        x[0] = 0
    if cuda.is_available():
        clear[1, 1](numpy.ones(1, "float32"))
print(labkit.check_kernel(launcher, labkit.Launcher("launcher", {{}})).message)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("signature", "simulator"), [("", "0"), ("", "1"), ('("void(float32[:])")', "0")])
def test_numba_is_named(tmp_path, signature, simulator):
    pytest.importorskip("numba", reason="needs Numba: run `make frameworks`")
    (said,) = run_python(tmp_path, NUMBA.format(signature=signature), NUMBA_ENABLE_CUDASIM=simulator)
    assert "of script.py, the launcher uses Numba, which labkit does not support" in said


def test_has_triton_is_true_only_within_a_check():
    from torch.utils import _triton

    before = _triton.has_triton()
    with catching(None):
        assert _triton.has_triton()
    assert _triton.has_triton() == before


@pytest.mark.slow
def test_float8_is_described_and_its_target_is_named():
    def call(rows, dtype):
        return Launcher("launch", {"x": Tensor((rows, 4096), dtype, "pattern")}, "torch")

    assert labkit.check_kernel(launch, call(FITS, "float8_e5m2"), arch="sm_89").verdict == "clean"
    with pytest.raises(labkit.LabkitError, match="--arch sm_89"):
        labkit.check_kernel(launch, call(FITS, torch.float8_e4m3fn))
    reports = [labkit.check_kernel(launch, call(n, "fp8e4nv"), arch="sm_89") for n in (FITS, TOO_MANY)]
    assert [report.verdict for report in reports] == ["clean", "bug"]
    assert reports[1].gpu_bytes == TOO_MANY * 4096


def test_a_launcher_that_refuses_the_default_gpu_is_told_of_arch():
    def picky(x):
        assert torch.cuda.get_device_capability() >= (8, 9)
        launch(x)

    call = Launcher("picky", {"x": Tensor((8, 4096))}, "torch")
    with pytest.raises(labkit.LabkitError, match="--arch"):
        labkit.check_kernel(picky, call)
    assert labkit.check_kernel(picky, call, arch="sm_89").verdict == "clean"


@triton.jit
def persistent(x, stride, rows, BLOCK: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        tl.store(x + row * stride + tl.arange(0, BLOCK), 0)


def by_occupancy(x):
    gpu = triton.runtime.driver.active.utils.get_device_properties(0)
    kernel = persistent.warmup(x.dtype, 4096, len(x), BLOCK=128, num_warps=8, grid=(1,))
    kernel._init_handles()
    assert 8 <= kernel.n_regs <= 255 and kernel.metadata.shared == 0
    resident = gpu["max_num_regs"] // (kernel.n_regs * gpu["warpSize"] * kernel.metadata.num_warps)
    kernel[(gpu["multiprocessor_count"] * resident, 1, 1)](x, 4096, len(x), 128)


@pytest.mark.slow
def test_a_launcher_may_size_its_grid_by_a_compiled_kernel_and_launch_that():
    small, large = check(by_occupancy), check(by_occupancy, TOO_MANY)
    assert (small.verdict, large.verdict) == ("clean", "bug")
    assert any("sm_80" in caution for caution in small.cautions)


def test_a_compiled_kernel_keeps_the_types_of_its_first_call():
    def reused(x):
        double[(1,)](x, 4096)[(2, 1, 1)](x, 2**31 + 4096)

    assert check(reused, 2 * FITS).findings[0].kind == "narrowing"


def test_a_compiled_kernel_is_not_clean_with_arguments_that_break_its_assumptions():
    report = check(lambda x: double[(1,)](x, 4096)[(2, 1, 1)](x, 4095))
    assert report.verdict == "inconclusive" and "would compile another" in report.message


def test_pytorch_without_an_accelerator_module_is_supported(monkeypatch):
    monkeypatch.delattr(torch, "accelerator", raising=False)
    assert check(launch, TOO_MANY).verdict == "bug"


def test_a_pytorch_that_cannot_be_patched_is_named_and_breaks_no_check_of_cupy(monkeypatch):
    cupy = pytest.importorskip("cupy")
    monkeypatch.delattr(torch.autograd, "_engine_run_backward")
    kernel = cupy.RawKernel('extern "C" __global__ void k(float* x) { x[threadIdx.x] = 1; }', "k")
    with labkit.checking() as checked:
        kernel((1,), (32,), (cupy.zeros(32, "float32"),))
    assert checked.report.verdict == "clean"
    with pytest.raises(labkit.LabkitError, match=r"supports PyTorch 2\.4 to"):
        labkit.check_kernel(launch, Launcher("launch", {"x": Tensor((8, 4096))}, "torch"))
    if not torch.cuda.is_available():
        assert "supports PyTorch 2.4 to" in check(launch).message
