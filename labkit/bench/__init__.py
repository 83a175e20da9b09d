"""Times kernels on a GPU beside a device copy and PyTorch, and checks what it times."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from labkit.bench.cases import PARTS, Case, fingerprint
from labkit.bench.result import Benchmark, Timing
from wrapcheck import Job, LabkitError, Step, Unavailable, gpu, nvrtc, read_text, simulate_step, whole

ELEMENTS = 2_281_701_379
RECORDING = Path(__file__).with_name("recorded.json")
_FEWEST = 50_000_000  # a tenth of this still holds one of grid_sample's images
_WORK_SPACE = 2**30
_SAMPLES = 100_000  # elements of PyTorch's result that are compared with ours


def benchmark(
    part: str = "all",
    *,
    backend: str = "gpu",
    elements: int | str = ELEMENTS,
    progress: Callable[[str], None] | None = None,
) -> Benchmark:
    """Times `part` at `elements` and at a tenth of that, or with `backend="recorded"` gives a stored run.

    The part "widths" is two small kernels with int32, int64 and a dispatch. "tuned" is the four main ops,
    fixed and tuned, and PyTorch if it is installed. What does not fit the GPU is refused before it starts.
    """
    if part not in ("all", *PARTS):
        raise LabkitError(f"part cannot be {part!r}: use one of all, {', '.join(PARTS)}")
    if backend not in ("gpu", "recorded"):
        raise LabkitError(
            f"backend cannot be {backend!r}: use gpu or recorded, as the simulator has no clock"
        )
    if (elements := whole(elements, "elements")) < _FEWEST:
        raise LabkitError(f"elements is {elements:,}, and must be at least {_FEWEST:,}")
    parts = [make for name, make in PARTS.items() if part in ("all", name)]
    cases = [case for make in parts for size in (elements // 10, elements) for case in make(size)]
    if backend == "gpu":
        return _measured(cases, elements, progress or (lambda _: None))
    if elements != ELEMENTS:
        raise Unavailable(f"there is no recording of {elements:,} elements, only of {ELEMENTS:,}")
    data = json.loads(read_text(RECORDING, 2**20))
    rows = tuple(Timing(**row) for row in data["rows"] if row["kernel"] in {case.kernel for case in cases})
    return Benchmark("recorded", data["card"], data["versions"], data["code"], rows)


def _measured(cases: list[Case], elements: int, progress: Callable[[str], None]) -> Benchmark:
    if (device := gpu.device()) is None:
        raise Unavailable("No GPU is available (`labkit doctor` says why). The backend recorded needs none.")
    most, room = max(case.nbytes for case in cases), gpu.timing.room()
    if most + _WORK_SPACE > room:
        fits = int(0.95 * elements * (room - _WORK_SPACE) / most)
        raise Unavailable(
            f"This benchmark needs {most + _WORK_SPACE:,} bytes of GPU memory, and there are {room:,}. "
            + (f"Set elements to {fits:.2e} or fewer." if fits >= _FEWEST else "No size is small enough.")
        )
    torch = _pytorch() if any(case.pytorch for case in cases) else None
    rows: list[Timing] = []
    for case in cases:
        progress(f"timing {case.kernel} on {case.nbytes / 1e9:.1f} GB")
        rows += _timings(case, device.arch, torch)
    versions = {"CUDA": device.cuda, "NVRTC": str(nvrtc.version()), "CuPy": gpu.timing.VERSION}
    versions |= {"PyTorch": str(torch.__version__)} if torch else {}
    return Benchmark("gpu", device.name, versions, fingerprint(cases), tuple(rows))


def _pytorch() -> Any:
    try:
        import torch
    except (ImportError, OSError):
        return None
    return torch if torch.cuda.is_available() else None


def _job(step: Step, arch: str) -> Job | None:
    """None if a size check refuses the size. A fault would break CUDA here, so the simulator goes first."""
    simulated = simulate_step(step, arch)
    if simulated.report.verdict != "clean":
        raise LabkitError(
            f"{step.kernel.file} is not timed: the simulator's verdict is {simulated.report.verdict}"
        )
    return simulated.jobs.get("optimized")


def _timings(case: Case, arch: str, torch: Any) -> Iterator[Timing]:
    jobs = {version: _job(step, arch) for version, step in case.steps.items()}
    first = next(job for job in jobs.values() if job)
    largest = max(case.tensors.values(), key=lambda tensor: tensor.size)
    with gpu.timing.holding(first) as held:
        copy_ms = round(case.nbytes / held.copy_rate(first) * 1000, 4)
        row = Timing(case.kernel, largest.dtype.name, largest.size, "", "rejected", None, copy_ms)
        for version, job in jobs.items():
            if job is None:
                yield replace(row, version=version)
                continue
            control = _job(case.controls[version], arch) if case.controls else None
            sound = control is None or held.measure(control)[2]
            ms, registers, right = held.measure(job)
            yield _judged(replace(row, version=version, registers=registers), ms, right and sound)
        if torch and case.pytorch and right:
            yield _rival(replace(row, version="pytorch"), case.pytorch, torch, held)
            torch.cuda.empty_cache()


def _rival(row: Timing, work: Callable[..., Any], torch: Any, held: "gpu.timing.Held") -> Timing:
    """PyTorch rounds in its own way, so a sample of its result is compared loosely with our checked one."""

    def sample(values: Any) -> Any:
        flat = torch.as_tensor(values).reshape(-1)
        return flat[:: flat.numel() // _SAMPLES + 1].cpu().double()

    tensors = {name: torch.from_dlpack(array) for name, array in held.arrays.items()}
    *_, output = tensors.values()
    ours = sample(output)
    output.zero_()
    try:
        right = torch.allclose(sample(work(torch, **tensors)), ours, atol=1e-2)
        return _judged(row, gpu.timing.milliseconds(lambda: work(torch, **tensors)), right)
    except torch.cuda.OutOfMemoryError:
        return replace(row, outcome="no_memory")


def _judged(row: Timing, ms: float, right: bool) -> Timing:
    return replace(row, outcome="ok", ms=ms) if right else replace(row, outcome="wrong")
