"""Runs jobs in a child process."""

from collections.abc import Callable, Sequence

from labkit.gpu.card import require
from labkit.gpu.job import Job, Measurement


def measure(
    jobs: Sequence[Job],
    *,
    guards: bool = True,
    timeout: float = 120,
    memory_cap: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> list[Measurement]:
    require()
    raise NotImplementedError


def sanitize(job: Job) -> str | None:
    raise NotImplementedError
