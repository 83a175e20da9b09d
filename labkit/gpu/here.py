"""Launches in this process, on the caller's own CuPy arrays."""

from typing import Any

from labkit.gpu.job import Job


def is_device_array(value: Any) -> bool:
    return any(
        kind.__module__.partition(".")[0] == "cupy" and kind.__name__ == "ndarray"
        for kind in type(value).__mro__
    )


def launch_here(job: Job) -> None:
    raise NotImplementedError
