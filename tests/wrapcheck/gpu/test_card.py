"""A card counts as a GPU only if the installed CuPy and NVRTC can use it."""

import pytest

from wrapcheck import Unavailable, gpu
from wrapcheck.gpu import card

CUDA_12, CUDA_13 = [50, 60, 70, 75, 80, 90], [75, 80, 90, 100]


@pytest.fixture
def machine(monkeypatch):
    pytest.importorskip("cuda.bindings")

    def install(target, driver, wheel, targets):
        digits = iter(divmod(target, 10))
        replies = {"cuDriverGetVersion": driver, "cuDeviceGetName": b"A card\0", "cuDeviceTotalMem": 2**34}
        monkeypatch.setattr(
            card, "call", lambda name, *_: next(digits) if "Attribute" in name else replies.get(name, 0)
        )
        monkeypatch.setattr(card, "find_spec", lambda name: True)
        monkeypatch.setattr(card, "cupy_wheels", lambda: {wheel: "14.2.0"})
        monkeypatch.setattr(card.nvrtc, "targets", lambda: targets)
        card._look.cache_clear()

    yield install
    card._look.cache_clear()


@pytest.mark.parametrize(
    "parts",
    [
        (75, 13000, "cupy-cuda13x", CUDA_13),
        (70, 12080, "cupy-cuda12x", CUDA_12),
        (90, 13000, "cupy-cuda12x", CUDA_12),
    ],
)
def test_parts_that_go_together(machine, parts):
    machine(*parts)
    assert gpu.device().arch == f"compute_{parts[0]}"


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ((70, 13000, "cupy-cuda13x", CUDA_13), "too old for CUDA 13"),
        ((70, 13000, "cupy-cuda12x", CUDA_13), "too old for CUDA 13"),
        ((70, 12080, "cupy-cuda13x", CUDA_12), "too old for CUDA 13"),
        ((80, 12040, "cupy-cuda13x", CUDA_13), "driver for 12.4"),
        ((80, 11080, "cupy-cuda12x", CUDA_12), "Update the driver"),
        ((120, 13000, "cupy-cuda13x", CUDA_13), "newer than this NVRTC"),
        ((80, 13000, "cupy-cuda13x", []), "NVRTC is missing"),
    ],
)
def test_parts_that_do_not_say_what_to_do(machine, parts, cause):
    machine(*parts)
    assert gpu.device() is None
    with pytest.raises(Unavailable, match=cause):
        gpu.require()
