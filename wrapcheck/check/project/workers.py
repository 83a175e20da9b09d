"""Checks launch files on every core. Each runs in a child process, so that none can stop the rest."""

import contextlib
import itertools
import os
import threading
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from wrapcheck.check import inputs
from wrapcheck.check.kernel import check_kernel
from wrapcheck.check.project import results
from wrapcheck.check.project.entry import Entry, watching
from wrapcheck.model.errors import LabkitError
from wrapcheck.process import Child, Lost, Progress

OF_CUDA = ("defines", "include_dirs", "nvcc", "compile_commands")  # options that only CUDA source takes


@dataclass(frozen=True)
class Batch:
    """The launch files of one source."""

    source: Path
    launches: list[Path]
    options: Mapping[str, Any]


class Workers:
    """A thread for each core, each of which hands launch files to a child process."""

    def __init__(
        self,
        batches: list[Batch],
        entries: dict[Path, Entry],
        total: int,
        timeout: float,
        progress: Progress,
    ) -> None:
        self.entries, self.total, self.timeout, self.progress = entries, total, timeout, progress
        self.numbers, self.stopped = itertools.count(len(entries) + 1), threading.Event()
        # Every source is begun before any is taken a second time, so that few are compiled twice at once.
        rounds = itertools.zip_longest(*([(batch, one) for one in batch.launches] for batch in batches))
        self.left = [job for jobs in rounds for job in jobs if job]
        self.lock = threading.Lock()

    def run(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as threads:
            try:
                for worker in [threads.submit(self._work) for _ in range(cores)]:
                    while not wait([worker], timeout=0.1).done:  # Windows cannot interrupt a long wait
                        pass
                    worker.result()
            finally:
                self.stopped.set()

    def _work(self) -> None:
        job = self._take(None)
        while job:
            with Child(name="the checking process") as child:
                while job:
                    batch, launch = job
                    alive = self._check(child, batch, launch)
                    job = self._take(batch)
                    # Python code may leave anything behind in its process.
                    if not alive or (inputs.is_python(batch.source) and job and job[0] is not batch):
                        break

    def _take(self, last: Batch | None) -> tuple[Batch, Path] | None:
        """Another launch of the same source if there is one, since its process has compiled that."""
        with self.lock:
            if self.stopped.is_set() or not self.left:
                return None
            job = self.left.pop(next((k for k, (batch, _) in enumerate(self.left) if batch is last), 0))
            self.progress(f"{next(self.numbers)} of {self.total}: {job[1]}")
            return job

    def _check(self, child: Child, batch: Batch, launch: Path) -> bool:
        """Whether the child is still of use."""
        task = partial(_check, batch.source, launch, batch.options)
        try:
            self.entries[launch] = child.run(task, self.timeout, self.progress, self.stopped.is_set)
        except Lost as error:
            self.entries[launch] = Entry("error", source=str(batch.source.resolve()), why=str(error))
            return False
        return True


def _check(source: Path, launch: Path, options: Mapping[str, Any], progress: Progress) -> Entry:
    def check() -> Entry:
        progress(f"checking {source}")
        with contextlib.chdir(Path.cwd()), watching() as entries:  # a launcher may change the folder
            check_kernel(source, launch, progress=progress, **options)
        return entries[-1]

    def known() -> list[object]:
        compiling = {key: value for key, value in options.items() if key in (*OF_CUDA, "arch")}
        code = inputs.kernel_of(source, None, **compiling)  # this finds out which headers it includes now
        return [Path.cwd(), source, source.resolve(), launch, options, code]

    try:
        if inputs.is_python(source):  # it may read anything, so its result is never kept
            return check()
        return results.kept(known, check)
    except LabkitError as error:
        why = str(error)
    except (Exception, SystemExit):
        why = f"an error in labkit itself:\n{traceback.format_exc()}"
    return Entry("error", source=str(source.resolve()), why=why)
