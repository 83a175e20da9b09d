"""RawKernels, as far as they go without a GPU."""

from pathlib import Path

import numpy as np
import pytest

from wrapcheck import gpu, is_device_array
from wrapcheck.frontend import Kernel, compile_kernel, nvrtc

pytestmark = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")


@pytest.fixture
def cupy(tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path / "cache"))
    return pytest.importorskip("cupy")


def test_a_raw_kernel_has_the_same_text_and_comes_back(cupy, tmp_path):
    source = '#include "scale.cuh"\nnamespace ns { __global__ void k(int* y) { *y = A * B; } }'
    raws = []
    for value in (2, 3):
        (tmp_path / "scale.cuh").write_text(f"#define B {value}\n", encoding="utf-8")
        kernel = Kernel.from_text(source, "ns::k", defines={"A": 5}, include_dirs=[tmp_path])
        raws.append(gpu.raw_kernel(kernel, debug=True))
        back = gpu.from_raw_kernel(raws[-1])
        assert (back.source, back.defines, back.headers) == (source, kernel.defines, kernel.headers)
    assert isinstance(raws[0], cupy.RawKernel) and raws[0].name == "_ZN2ns1kEPi" and "-G" in raws[0].options
    assert raws[0].options != raws[1].options  # or CuPy's cache would give the old header's code


def test_a_header_from_a_parent_folder_stays_inside_the_cache(cupy, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "b.cuh").write_text("#define B 1\n", encoding="utf-8")
    source = '#include "../b.cuh"\n__global__ void k(int* y) { *y = B; }'
    raw = gpu.raw_kernel(Kernel.from_text(source, include_dirs=[tmp_path / "src"]))
    folder = next(Path(flag[2:]) for flag in raw.options if flag.startswith("-I"))
    assert list((tmp_path / "cache" / "gpu").iterdir()) == [folder]
    assert ".entry" in compile_kernel(gpu.from_raw_kernel(raw)).ptx("optimized").text


def test_every_spelling_of_a_define_is_read(cupy):
    flags = ("-DA=1", "-D", "B", "-D C=3", "--define-macro=D=4", "--use_fast_math")
    assert gpu.from_raw_kernel(cupy.RawKernel("", "k", flags)).defines == ("A=1", "B", "C=3", "D=4")
    assert not is_device_array(np.zeros(1))
