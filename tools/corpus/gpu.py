"""Holds the corpus's verdicts to a GPU: `python -m tools.corpus.gpu [PATTERN ...]`.

Every Python entry takes part, and each C++ launcher that has a reference. A reference is a function of the
entry's name in its folder's references.py. It gets the entry's tensors in the order of their making, as
float32, and gives what the entry should return. Both are cut along n, if the result has n rows. With no
tensor, it gets the rows' numbers, and n.
"""

import gc
import math
import multiprocessing
import runpy
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import triton

from labkit import Tensor
from tools.corpus import extension, launching
from tools.corpus.library import Entry, Library, libraries
from tools.corpus.run import chosen
from wrapcheck import MULTIPROCESSORS

PROCESSES = 14  # which compile side by side. Only one at a time runs a large size.
CHUNK = 2**25  # elements that are compared at a time
DEVICE = "cuda"
_ERRORS = {
    "illegal memory access": "fault",
    "not supported on global/shared address space": "fault",  # as an out-of-bounds atomic gives
    "[CUDA]: invalid argument": "refused",
    "CUDA error: invalid": "refused",
}


def references(library: Library) -> dict[str, Any]:
    path = library.folder / "references.py"
    return runpy.run_path(str(path)) if path.exists() else {}


def rows(tensor: Tensor, start: int = 0, stop: int | None = None) -> torch.Tensor:
    """All of it or part of its first axis, with the values that the simulator saw."""
    assert not tensor.set, "its elements would be repeated with the period"
    shape = tensor.shape if stop is None else (stop - start, *tensor.shape[1:])
    size = math.prod(shape)
    period = max(min(tensor.period or size, size), 1)
    values = tensor.at(start * math.prod(shape[1:]) + np.arange(period))
    once = torch.from_numpy(values.astype(np.float32) if values.dtype.name == "bfloat16" else values)
    once = once.to(DEVICE, getattr(torch, tensor.dtype.name))
    return once.repeat(-(-size // period))[:size].view(shape)


def first_wrong(
    result: torch.Tensor, reference: Callable[..., torch.Tensor], made: list[Tensor], n: int
) -> int | None:
    """The first row that differs from the reference. An out-of-bounds access need not fault."""
    cut, most = len(result) == n, max([result.numel(), *(tensor.size for tensor in made)])
    step = max(1, CHUNK * n // most) if cut else len(result)
    for start in range(0, len(result), step):
        stop = min(start + step, len(result))
        parts = [(rows(t, start, stop) if cut and t.shape[:1] == (n,) else rows(t)).float() for t in made]
        right = reference(*parts) if made else reference(torch.arange(start, stop, device=DEVICE), n)
        slack = 0.03 * right.abs() + 0.02 * right.abs().max().clamp(max=1)  # bfloat16 has 8 bits
        close = (result[start:stop].float().reshape(right.shape) - right).abs() <= slack
        if not close.all():
            return start + int((~close).reshape(stop - start, -1).any(1).nonzero()[0])
    return None


def attempt(library: Library, entry: Entry, n: int) -> dict[str, Any]:
    import cupy

    made: list[Tensor] = []

    def make(tensor: Tensor, arrays: str) -> Any:
        made.append(tensor)
        return rows(tensor) if arrays == "torch" else cupy.from_dlpack(rows(tensor))

    launching.make = make
    try:
        gc.collect()
        torch.cuda.empty_cache()
        cupy.get_default_memory_pool().free_all_blocks()
        if entry.file:
            result = extension.call(library, entry, n, make)
        else:
            result = runpy.run_path(str(library.launches))[entry.name](n)
        torch.cuda.synchronize()
        if not (reference := references(library).get(entry.name)):
            return {"n": n, "outcome": "ran"}
        result = result.detach() if torch.is_tensor(result) else torch.from_dlpack(result)
        wrong = first_wrong(result, reference, made, n)
    except Exception as error:
        said = str(error).strip().partition("\n")[0][:120]
        outcome = next((name for words, name in _ERRORS.items() if words in said), "error")
        return {"n": n, "outcome": outcome, "said": said}
    return {"n": n, "outcome": "right"} if wrong is None else {"n": n, "outcome": "wrong", "from": wrong}


def enter(library: Library) -> None:
    """Some grids follow the number of multiprocessors, so a launcher is told the one that was checked."""
    if not library.launches.exists():
        return
    launching.enter(library)
    import cupy  # only now, or it would bring its own cupyx in place of the pinned one

    real = torch.cuda.get_device_properties

    def properties(*args: Any, **options: Any) -> SimpleNamespace:
        gpu = real(*args, **options)
        known = {name: getattr(gpu, name) for name in dir(gpu) if not name.startswith("_")}
        return SimpleNamespace(**known | {"multi_processor_count": MULTIPROCESSORS})

    class Device(cupy.cuda.Device):
        @property
        def attributes(self) -> dict[str, int]:
            return dict(super().attributes, MultiProcessorCount=MULTIPROCESSORS)

    patch("torch.cuda.get_device_properties", properties).start()
    patch("cupy.cuda.Device", Device).start()


def machine() -> str:
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}"


def main(patterns: list[str]) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "triton"])
    memory, writing = threading.Lock(), threading.Lock()

    def hold(library: Library, entry: Entry) -> None:
        """In a process of its own, as a fault ends the context. The small size compiles the kernel."""
        small, *large = entry.telling_sizes(library.read("results.json")[entry.name])
        with ProcessPoolExecutor(1, context, enter, (library,)) as process:
            gpu = process.submit(machine).result()
            runs = [process.submit(attempt, library, entry, small).result()]
            with memory:
                for n in large:
                    runs.append({"n": n, "outcome": "error", "said": "the process or its context had ended"})
                    if all(run["outcome"] != "fault" for run in runs):
                        with suppress(BrokenProcessPool):
                            runs[-1] = process.submit(attempt, library, entry, n).result()
                process.shutdown()
        with writing:
            library.record(
                "gpu.json", entry.name, {"machine": gpu, "runs": runs, "stamp": library.stamp(entry)}
            )
            print(f"{library.name}/{entry.name}: {runs}", flush=True)

    held = [
        (one, e)
        for one in libraries()
        for e in chosen(one, patterns)
        if not e.file or e.name in references(one)
    ]
    for library, _ in held:
        for release in (library.release, *library.needs):
            release.unpacked()
    with ThreadPoolExecutor(PROCESSES) as threads:
        jobs = [threads.submit(hold, *pair) for pair in held]
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main(sys.argv[1:])
