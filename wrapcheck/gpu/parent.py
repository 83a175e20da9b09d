"""Runs jobs in a child process, because a fault breaks CUDA for the whole process that caused it."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wrapcheck.gpu.card import require
from wrapcheck.gpu.layout import bytes_needed, memory_limit, require_room
from wrapcheck.job import Job, Measurement
from wrapcheck.model.errors import LabkitError, Unavailable
from wrapcheck.process import Child, Lost, Progress

_ERROR = re.compile(r"^=+ (Invalid \S+ \w+|Error: .*|Trace/breakpoint trap)", re.MULTILINE)
_SANITIZER = (
    *("--tool", "memcheck", "--print-limit", "1", "--show-backtrace", "no"),
    *("--report-api-errors", "no"),  # the bindings probe the driver for functions that it may lack
    *("--kernel-name-exclude", "kns=cupy_"),  # those that fill the tensors
)


def measure(
    jobs: Sequence[Job],
    *,
    guards: bool = True,
    timeout: float = 120,
    memory_cap: int | None = None,
    progress: Progress | None = None,
) -> list[Measurement]:
    """Runs every block of each job, within `timeout` seconds a job. If one cannot fit, none is started."""
    card, cap = require(), memory_limit(memory_cap)
    for job in jobs:
        if unknown := job.expect.keys() - job.launch.tensors.keys():
            raise LabkitError(f"there is a reference for {min(unknown)!r}, which is no tensor of the launch")
        if not job.launch.refusal():
            needed = bytes_needed(job, guards)
            if cap is not None:
                require_room(needed, cap, "the cap")
            require_room(needed, card.memory, f"all of the {card.name}'s")
    done: list[Measurement] = []

    def report(stage: str) -> None:
        if progress:
            progress(f"launch {len(done) + 1} of {len(jobs)}: {stage}")

    while len(done) < len(jobs):
        with Child() as child:
            usable = True
            while usable and len(done) < len(jobs):
                try:
                    result, usable = child.run(partial(_run, jobs[len(done)], guards, cap), timeout, report)
                except Lost as lost:
                    result, usable = Measurement("unknown", str(lost)), False
                done.append(result)
    return done


def sanitize(job: Job, timeout: float = 30) -> str | None:
    """What compute-sanitizer's memcheck says of the job, in a few words. None if it is not installed."""
    tool = shutil.which("compute-sanitizer")
    if tool is None:
        return None
    require()
    if (cap := memory_limit(None)) is not None:
        require_room(sum(tensor.nbytes for tensor in job.launch.tensors.values()), cap, "the cap")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        log.touch()
        read = partial(log.read_text, encoding="utf-8", errors="replace")
        with Child([tool, *_SANITIZER, "--log-file", str(log)]) as child:
            try:
                # Stop at the first error: the tool would go on to count millions of them.
                stopped = child.run(partial(_run_plainly, job), timeout, until=lambda: _ERROR.search(read()))
            except (Lost, RuntimeError) as error:
                stopped = f"no verdict: {str(error).strip().splitlines()[-1]}"
        return sanitizer_verdict(read(), stopped)


def sanitizer_verdict(log: str, stopped: str | None) -> str:
    """The first error in the log; else why the kernel did not run to its end; else the tool's count."""
    if error := _ERROR.search(log):
        words = error[1].strip()
        return f"no verdict: {words[7:]}" if words.startswith("Error: ") else words.lower()
    summary = re.search(r"ERROR SUMMARY: (\d+ errors?)", log)
    return stopped or (summary[1] if summary else "no verdict: the tool gave no summary")


def _run(job: Job, guards: bool, cap: int | None, progress: Progress) -> tuple[Measurement, bool]:
    return _in_child().run(job, guards, cap, progress)


def _run_plainly(job: Job, progress: Progress) -> str | None:
    progress("running under compute-sanitizer")
    return _in_child().run_plainly(job)


def _in_child() -> Any:
    """The module that imports CuPy."""
    try:
        from wrapcheck.gpu import run
    except ImportError as error:
        raise Unavailable(f"CuPy is installed but does not load: {error}") from None
    return run
