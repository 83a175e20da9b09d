"""Holds the corpus's verdicts to a GPU: `python -m tools.corpus.gpu [PATTERN ...]`.

An entry takes part if its folder's references.py has a function of its name. That gets the entry's tensors in
the order of their making, as float32, and gives what the entry should return. Both are cut along n.
"""

import importlib
import multiprocessing
import runpy
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import numpy as np
import torch
import triton

from labkit import Tensor
from tools.corpus import launching
from tools.corpus.library import Entry, Library, libraries
from tools.corpus.run import chosen

AT_ONCE = 2  # entries at a large size. One takes up to 32 GiB.
PROCESSES = 14
CHUNK = 2**25  # elements that are compared at a time
DEVICE = "cuda"


def references(library: Library) -> dict[str, Any]:
    path = library.folder / "references.py"
    return runpy.run_path(str(path)) if path.exists() else {}


def rows(tensor: Tensor, start: int, stop: int) -> torch.Tensor:
    """Part of its first axis, with the values that the simulator saw."""
    width = tensor.size // tensor.shape[0]
    size = (stop - start) * width
    period = min(tensor.period or size, size)
    values = tensor.at(start * width + np.arange(period))
    once = torch.from_numpy(values.astype(np.float32) if values.dtype.name == "bfloat16" else values)
    once = once.to(DEVICE, getattr(torch, tensor.dtype.name))
    return once.repeat(-(-size // period))[:size].view(stop - start, *tensor.shape[1:])


def attempt(library: Library, entry: Entry, n: int) -> dict[str, Any]:
    """A stray access need not fault, so every value is compared."""
    made: list[Tensor] = []

    def make(tensor: Tensor, arrays: str) -> Any:
        made.append(tensor)
        whole = rows(tensor, 0, tensor.shape[0])
        return whole if arrays == "torch" else importlib.import_module(arrays).from_dlpack(whole)

    launching.make = make
    try:
        torch.cuda.empty_cache()
        result = runpy.run_path(str(library.launches))[entry.name](n)
        torch.cuda.synchronize()
        result = result.detach() if torch.is_tensor(result) else torch.from_dlpack(result)
        reference, wrong = references(library)[entry.name], []
        step = max(1, CHUNK * n // max(result.numel(), *(tensor.size for tensor in made)))
        for start in range(0, n, step):
            stop = min(start + step, n)
            parts = [rows(t, start, stop) if t.shape[0] == n else rows(t, 0, t.shape[0]) for t in made]
            right = reference(*(part.float() for part in parts))
            slack = 0.03 * right.abs() + 0.02 * right.abs().max().clamp(max=1)  # bfloat16 has 8 bits
            close = (result[start:stop].float().reshape(right.shape) - right).abs() <= slack
            wrong += (start + (~close).reshape(stop - start, -1).any(1).nonzero()).flatten()[:1].tolist()
    except Exception as error:
        said = str(error).strip().partition("\n")[0]
        return {"n": n, "outcome": "fault" if "illegal memory access" in said else "error", "said": said}
    return {"n": n, "outcome": "wrong", "from": wrong[0]} if wrong else {"n": n, "outcome": "right"}


def machine() -> str:
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}"


def main(patterns: list[str]) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tools.corpus.gpu"])
    memory, writing = threading.Semaphore(AT_ONCE), threading.Lock()

    def hold(library: Library, entry: Entry) -> None:
        """In a process of its own, as a fault ends the context. The small size compiles the kernel."""
        failing = library.read("results.json")[entry.name].get("first_failing")
        small, *large = entry.sizes
        with ProcessPoolExecutor(1, context, launching.enter, (library,)) as process:
            card = process.submit(machine).result()
            runs = [process.submit(attempt, library, entry, small).result()]
            print(f"{library.name}/{entry.name}: {runs[0]}", flush=True)
            with memory:
                for n in (failing - 1, failing) if failing else large:
                    try:
                        runs.append(process.submit(attempt, library, entry, n).result())
                    except BrokenProcessPool:
                        runs.append({"n": n, "outcome": "error", "said": "the process ended"})
                process.shutdown()
        with writing:
            library.record("gpu.json", entry.name, {"machine": card, "runs": runs})
            print(f"{library.name}/{entry.name}: {runs[1:]}", flush=True)

    held = [(one, e) for one in libraries() for e in chosen(one, patterns) if e.name in references(one)]
    for library, _ in held:
        for release in (library.release, *library.needs):
            release.unpacked()
    with ThreadPoolExecutor(PROCESSES) as threads:
        jobs = [threads.submit(hold, *pair) for pair in held]
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main(sys.argv[1:])
