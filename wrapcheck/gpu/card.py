"""Finds the GPU, and calls its driver. Looking creates no CUDA context, so it takes no GPU memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from wrapcheck.frontend import nvrtc
from wrapcheck.model.errors import Unavailable

_OLDEST_IN_13 = 75  # CUDA 13 dropped every target before Turing
_INSTEAD = "The simulator (backend sim) runs the same source at the same size without one."


@dataclass(frozen=True)
class Device:
    name: str
    arch: str  # such as "compute_90"
    cuda: str  # the CUDA version that the driver supports, such as "13.0"
    memory: int  # bytes in all


class DriverError(RuntimeError):
    """Its text is the driver's name for the error, such as CUDA_ERROR_ILLEGAL_ADDRESS."""


def driver() -> Any:
    from cuda.bindings import driver

    return driver


def call(function: str, *arguments: Any) -> Any:
    """Calls the driver, and returns the one result or all of them."""
    status, *results = getattr(driver(), function)(*arguments)
    if status:
        raise DriverError(status.name)
    return results[0] if len(results) == 1 else results


def device() -> Device | None:
    """The first GPU, or None without a GPU, a driver and a CuPy that go together."""
    found = _look()
    return found if isinstance(found, Device) else None


def require() -> Device:
    found = _look()
    if isinstance(found, str):
        raise Unavailable(f"No GPU is available: {found} {_INSTEAD}")
    return found


@cache
def _look() -> Device | str:
    """The device, or what is missing and what to do."""
    elsewhere = "Use a machine with an NVIDIA card and its driver, such as a GPU runtime on Colab."
    try:
        call("cuInit", 0)
        card = call("cuDeviceGet", 0)
    except DriverError as error:
        return f"the NVIDIA driver finds no usable card ({error}). {elsewhere}"
    except Exception:  # ImportError on macOS, or whatever the loader raises for a missing library
        return f"this machine has no NVIDIA driver. {elsewhere}"
    release, point = divmod(call("cuDriverGetVersion") // 10, 100)
    if find_spec("cupy") is None:
        return (
            f"there is a GPU, but CuPy is missing. Run `pip install cupy-cuda{release}x` and restart. "
            "If pip finds none, CuPy has no wheel for this Python or processor."
        )
    kinds = driver().CUdevice_attribute
    major = call("cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card)
    minor = call("cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card)
    name = call("cuDeviceGetName", 256, card).partition(b"\0")[0].decode()
    found = Device(name, f"compute_{major}{minor}", f"{release}.{point}", call("cuDeviceTotalMem", card))
    return misfit(found, cupy_wheels(), nvrtc.targets()) or found


def cupy_wheels() -> dict[str, str]:
    """The version of each distribution of CuPy that is installed."""
    names = ("cupy", "cupy-cuda12x", "cupy-cuda13x")
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def misfit(card: Device, wheels: Iterable[str], targets: Sequence[int]) -> str | None:
    """Why this CuPy and an NVRTC with these targets cannot use the GPU, and what to do."""
    release, target = int(card.cuda.partition(".")[0]), int(card.arch.removeprefix("compute_"))
    cuda_12 = "Use CUDA 12's packages, with the commands in docs/learn/install.md."
    if release < 12:
        return f"the driver is for CUDA {card.cuda}, and labkit needs 12 or later. Update the driver."
    if not targets:
        return "there is a GPU, but NVRTC is missing. Install labkit again, with its dependencies."
    if target < min(targets) or (target < _OLDEST_IN_13 and "cupy-cuda13x" in wheels):
        return f"the {card.name} ({card.arch}) is too old for CUDA 13. {cuda_12}"
    if release < 13 and "cupy-cuda13x" in wheels:
        return f"CuPy is for CUDA 13, and the driver for {card.cuda}. Update the driver. Or else: {cuda_12}"
    if target not in targets:
        return f"the {card.name} ({card.arch}) is newer than this NVRTC. Upgrade nvidia-cuda-nvrtc."
    return None
