import zipfile

import pytest

from labkit import doctor
from wrapcheck import gpu
from wrapcheck.frontend import clang, nvrtc

needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(doctor.shipped, "ARCHIVE", tmp_path / "shipped.zip")
    with zipfile.ZipFile(doctor.shipped.ARCHIVE, "w") as archive:
        archive.writestr("key", "some PTX")
    return doctor.shipped.ARCHIVE


@pytest.fixture
def no_nvrtc(monkeypatch):
    monkeypatch.setattr(nvrtc, "version", lambda: None)


def found():
    checks = doctor.checks()
    assert all(bool(check.mend) != check.ok for check in checks)
    return {check.name: check for check in checks}


@needs_nvrtc
def test_a_working_machine():
    checks = found()
    assert all(
        checks[name].ok for name in ("Python", "NVRTC", "Headers", "Shipped PTX", "Cache", "Notebooks")
    )
    assert checks["GPU"].ok == (gpu.device() is not None)


@needs_nvrtc
def test_missing_headers_are_found_by_compiling(monkeypatch):
    monkeypatch.setattr(nvrtc, "include_dirs", lambda: (nvrtc.STAND_INS,))
    checks = found()
    assert checks["NVRTC"].ok
    assert not checks["Headers"].ok
    assert "cuda_fp16.h" in checks["Headers"].detail


def test_shipped_ptx_is_enough_for_the_lessons(no_nvrtc):
    assert not found()["NVRTC"].ok
    assert "kernels run here" in doctor.table(doctor.checks())


def test_clang_is_enough_for_the_lessons(no_nvrtc, shipped):
    shipped.unlink()
    assert clang.version() in found()["clang"].detail
    assert "kernels run here" in doctor.table(doctor.checks())


def test_damaged_ptx_and_no_compiler(no_nvrtc, shipped, monkeypatch):
    monkeypatch.setattr(clang, "version", lambda: None)
    shipped.write_bytes(shipped.read_bytes().replace(b"some", b"same"))
    assert not found()["Shipped PTX"].ok
    assert "cannot run here" in doctor.table(doctor.checks())


def test_a_cache_that_cannot_be_written(no_nvrtc, tmp_path):
    (tmp_path / "cache").touch()
    assert "LABKIT_CACHE" in found()["Cache"].mend


def test_missing_and_clashing_packages(no_nvrtc, monkeypatch):
    monkeypatch.setattr(gpu, "cupy_wheels", lambda: {"cupy-cuda12x": "1.0", "cupy-cuda13x": "1.0"})
    monkeypatch.setattr(
        doctor, "_version", {"cupy-cuda12x": "14", "cupy-cuda13x": "14", "matplotlib": "3"}.get
    )
    checks = found()
    assert checks["Notebooks"].detail == "missing: jupyterlab, ipywidgets"
    assert not checks["CuPy"].ok


def test_a_gpu_is_named(no_nvrtc, monkeypatch):
    monkeypatch.setattr(gpu, "require", lambda: gpu.Device("Some GPU", "compute_90", "13.0", 80 * 2**30))
    assert found()["GPU"].detail == "Some GPU, 80 GiB, compute_90, CUDA 13.0"
