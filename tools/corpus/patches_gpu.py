"""Holds the patches to a GPU: `python -m tools.corpus.patches_gpu [PATTERN ...]`.

Run `tools.corpus.patches` first, which leaves the diffs in labkit's cache.
An entry takes part if it has a patch and a reference. It runs at its first failing size, once in the library
as it was released and once in a copy to which `git apply` has applied the patch.
"""

import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tools.corpus import gpu
from tools.corpus.library import Entry, Library
from tools.corpus.patches import diff_path, overflows


def _enter(library: Library, folder: Path) -> None:
    gpu.enter(library)
    sys.path.insert(0, str(folder))


def main(patterns: list[str]) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "triton"])
    memory, writing = threading.Lock(), threading.Lock()

    def run(library: Library, entry: Entry, n: int, folder: Path) -> tuple[str, str, str]:
        """The machine, and the outcomes at a small size and at `n`. A fault ends the process's context."""
        with ProcessPoolExecutor(1, context, _enter, (library, folder)) as process:
            machine = process.submit(gpu.machine).result()
            small = process.submit(gpu.attempt, library, entry, entry.sizes[0]).result()
            with memory:
                large = process.submit(gpu.attempt, library, entry, n).result()
                process.shutdown()
        return machine, small["outcome"], large["outcome"]

    def hold(library: Library, entry: Entry, n: int) -> None:
        machine, _, released = run(library, entry, n, library.release.unpacked())
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(shutil.copytree(library.release.unpacked(), Path(folder, "library")))
            subprocess.run(["git", "apply", diff_path(library, entry)], cwd=copy, check=True)
            _, small, patched = run(library, entry, n, copy)
        result: dict[str, Any] = {"machine": machine, "n": n, "released": released, "patched": patched}
        result |= {"patched_small": small, "stamp": library.stamp(entry)}
        with writing:
            library.record("patches_gpu.json", entry.name, result)
            print(f"{library.name}/{entry.name}: {result}", flush=True)

    held = [
        (library, entry, n)
        for library, entry, n in overflows(patterns)
        if entry.name in gpu.references(library)
        and "lines" in library.read("patches.json").get(entry.name, {})
    ]
    with ThreadPoolExecutor(gpu.PROCESSES) as threads:
        jobs = [threads.submit(hold, *one) for one in held]
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main(sys.argv[1:])
