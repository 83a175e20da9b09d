"""Tries out each thing that the workbook uses on this machine, and says how to fix what fails."""

import platform
import sys
import tempfile
import textwrap
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from labkit import shipped, workbook
from labkit.ops import recordings
from wrapcheck import Kernel, LabkitError, cache_folder, clang, gpu, nvrtc

_REINSTALL = "In a checkout of the project, run `python -m pip install .` again."
INSTALL_TRITON = 'python -m pip install "triton>=3.6,<3.10"'
_PROBE = 'extern "C" __global__ void probe(int* out) { *out = 1; }'
_HEADERS = ("cuda_fp16.h", "cuda_bf16.h", "cuda/std/cstdint")


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    mend: str = ""  # how to fix it; empty if `ok`


def checks() -> list[Check]:
    return [
        Check("Python", True, f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        *_nvrtc(),
        _clang(),
        _shipped(),
        _cache(),
        _jupyter(),
        _cupy(),
        _triton(),
        _gpu(),
        _recordings(),
    ]


def can_simulate(found: list[Check]) -> bool:
    """Whether the lessons' kernels run. All else is optional."""
    works = {check.name for check in found if check.ok}
    return bool({"Shipped PTX", "clang"} & works) or {"NVRTC", "Headers"} <= works


def has_gpu() -> bool:
    """Whether `backend="gpu"` can work here."""
    return gpu.device() is not None


def machine() -> None:
    """Prints what works on this machine and how to fix the rest, as `labkit doctor` does."""
    print(table(checks(), 72))  # which fits a window of 1,024 pixels


def table(found: list[Check], width: int = 100) -> str:
    """The checks as a table, and what they mean for the lessons."""
    lines = []
    for check in found:
        head = f"{'yes' if check.ok else 'NO':<5}{check.name:<13}"
        for text in filter(None, (check.detail, check.mend)):
            lines.append(textwrap.fill(text, width, initial_indent=head, subsequent_indent=" " * len(head)))
            head = " " * len(head)
    if can_simulate(found):
        return "\n".join([*lines, "", "The lessons' kernels run here, in the simulator. A GPU is optional."])
    return "\n".join(
        [*lines, "", "The lessons cannot run here until a compiler or the shipped PTX is repaired."]
    )


def _nvrtc() -> list[Check]:
    version = nvrtc.version()
    if version is None:
        elsewhere = "NVIDIA makes none for macOS. clang compiles your edits, but makes no optimized build."
        return [Check("NVRTC", False, "not installed", elsewhere if sys.platform == "darwin" else _REINSTALL)]
    if error := _compile(_PROBE):
        return [Check("NVRTC", False, f"{version} cannot compile: {error}", _REINSTALL)]
    error = _compile("".join(f"#include <{header}>\n" for header in _HEADERS) + _PROBE)
    headers = Check("Headers", not error, error or ", ".join(_HEADERS), _REINSTALL if error else "")
    return [Check("NVRTC", True, f"{version} compiled a kernel. It makes the optimized build"), headers]


def _clang() -> Check:
    version = clang.version()
    if version is None:
        without = "Without it, no launcher compiles, and no 32-bit result past 2^31 - 1 is proved safe"
        return Check("clang", False, f"not installed. {without}", _REINSTALL)
    if error := _compile(_PROBE, clang.compile_source):
        return Check("clang", False, f"{version} cannot compile: {error}", _REINSTALL)
    return Check("clang", True, f"{version} compiled a kernel. Its build gives the verdict")


def _with_nvrtc(kernel: Kernel) -> object:
    return nvrtc.compile_source(kernel, ["--std=c++17"])


def _compile(source: str, compiler: Callable[[Kernel], object] = _with_nvrtc) -> str:
    """The first line of the error, if any. This goes past the cache."""
    try:
        compiler(Kernel.from_text(source))
    except LabkitError as error:
        return str(error).partition("\n")[0] or "the compiler gave no reason"
    return ""


def _shipped() -> Check:
    fix = "In a checkout of the project, run `git restore labkit/shipped.zip`, and install it again."
    try:
        with zipfile.ZipFile(shipped.ARCHIVE) as archive:
            builds = [name for name in archive.namelist() if archive.read(name)]  # reading checks the CRC
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
        return Check("Shipped PTX", False, "missing or damaged, so every kernel needs compiling", fix)
    return Check("Shipped PTX", True, f"{len(builds)} builds of the lessons' kernels")


def _cache() -> Check:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return Check("Cache", True, str(folder))
    except OSError as error:
        detail = f"cannot write to {folder} ({error.strerror}), so your edits are compiled anew each time"
        return Check("Cache", False, detail, "Set LABKIT_CACHE to a folder that you can write to.")


def _jupyter() -> Check:
    needed = [name for name in workbook.PACKAGES if name != "jupyterlab" or "google.colab" not in sys.modules]
    versions = {name: _version(name) for name in needed}
    if missing := [name for name, version in versions.items() if not version]:
        return Check("Notebooks", False, f"missing: {', '.join(missing)}", f"Run `{workbook.INSTALL}`.")
    return Check("Notebooks", True, ", ".join(f"{name} {version}" for name, version in versions.items()))


def _cupy() -> Check:
    wheels = [f"{name} {version}" for name, version in gpu.cupy_wheels().items()]
    if not wheels:
        uses = "Only a GPU and the cells that call RawKernels need it."
        fix = f'{uses} Run `python -m pip install ".[gpu]"` in a checkout. macOS has no wheel.'
        if sys.version_info >= (3, 15):
            fix = f"{uses} It has no wheel for this Python: use Python 3.14."
        return Check("CuPy", False, "not installed", fix)
    if len(wheels) > 1:
        fix = "Uninstall them all, then install the one for your driver's CUDA version."
        return Check("CuPy", False, f"{' and '.join(wheels)} overwrite each other", fix)
    return Check("CuPy", True, wheels[0])


def _triton() -> Check:
    if version := _version("triton"):
        return Check("Triton", True, version)
    uses = "Only your own Triton kernels, and your edits in lesson 11, need it."
    return Check("Triton", False, "not installed", f"{uses} On Linux, run `{INSTALL_TRITON}`.")


def _gpu() -> Check:
    try:
        device = gpu.require()
    except LabkitError as error:
        return Check("GPU", False, "none", str(error))
    memory = f"{device.memory / 2**30:.0f} GiB"
    return Check("GPU", True, f"{device.name}, {memory}, {device.arch}, CUDA {device.cuda}")


def _recordings() -> Check:
    found = list(Path(__file__).with_name("ops").rglob(recordings.FILE))
    if not found:
        return Check("Recordings", False, "none, so the backend `recorded` has nothing to show", _REINSTALL)
    return Check("Recordings", True, f"{len(found)} files of runs on a real GPU")


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
