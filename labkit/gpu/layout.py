"""Where each tensor lies in GPU memory."""

from labkit.gpu.job import Job


def bytes_needed(job: Job, guards: bool = True) -> int:
    raise NotImplementedError
