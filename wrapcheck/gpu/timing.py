"""Times launches in this process, on plain allocations. A fault would break its CUDA: simulate first."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cupy

from wrapcheck.gpu import elements, raw
from wrapcheck.gpu.card import call
from wrapcheck.gpu.layout import memory_limit
from wrapcheck.gpu.run import poison_of, state_rule
from wrapcheck.job import Job
from wrapcheck.model.errors import Unavailable

WARM_UPS, REPEATS = 3, 15
VERSION = cupy.__version__


def room() -> int:
    """The bytes that a benchmark may take."""
    cupy.cuda.Device().use()
    cupy.get_default_memory_pool().free_all_blocks()
    return memory_limit(call("cuMemGetInfo")[0]) or 0


def milliseconds(work: Callable[[], object]) -> float:
    """The median, by events. The calls are queued back to back, so that Python's own time is hidden."""
    events = [cupy.cuda.Event() for _ in range(WARM_UPS + REPEATS)]
    for event in events:
        work()
        event.record()
    events[-1].synchronize()
    pairs = itertools.pairwise(events[WARM_UPS - 1 :])
    return round(statistics.median(cupy.cuda.get_elapsed_time(*pair) for pair in pairs), 4)


@contextmanager
def holding(job: Job) -> Iterator["Held"]:
    """Memory for the job's tensors, which goes back to the driver afterwards."""
    held = Held()
    try:
        for name, tensor in job.launch.tensors.items():
            held.arrays[name] = cupy.empty(tensor.shape, tensor.dtype)
        yield held
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise Unavailable(f"The GPU ran out of memory: {error}") from None
    finally:
        held.arrays.clear()
        cupy.get_default_memory_pool().free_all_blocks()


class Held:
    """Arrays that several jobs with the same tensors take turns on."""

    def __init__(self) -> None:
        self.arrays: dict[str, cupy.ndarray] = {}

    def copy_rate(self, job: Job) -> float:
        """The bytes read and written in a second, by a device copy between the two largest arrays."""
        self._prepare(job)
        source, target = sorted(self.arrays.values(), key=lambda array: -array.nbytes)[:2]
        taken = milliseconds(lambda: target.data.copy_from_device_async(source.data, target.nbytes))
        return 2 * target.nbytes / taken * 1000

    def measure(self, job: Job) -> tuple[float, int, bool]:
        """Its milliseconds, its registers to a thread, and whether every output element is then right."""
        function = raw.load(job)
        addresses = {name: array.data.ptr for name, array in self.arrays.items()}
        self._prepare(job)
        taken = milliseconds(lambda: raw.start(function, job, addresses))
        rules = {name: state_rule(job.launch.tensors[name], expect) for name, expect in job.expect.items()}
        bad = sum(elements.survey(name, self._bits(name), rules[name], lambda _: None)[2] for name in rules)
        return taken, raw.raw_kernel(job.kernel, job.debug).num_regs, bad == 0

    def _prepare(self, job: Job) -> None:
        for name, tensor in job.launch.tensors.items():
            if name in job.expect and not job.expect[name].accumulated:
                elements.set_bytes(self._bits(name), poison_of(tensor))
            else:
                elements.fill(name, tensor, self._bits(name), [range(tensor.size)])

    def _bits(self, name: str) -> cupy.ndarray:
        return self.arrays[name].reshape(-1).view(f"u{self.arrays[name].itemsize}")
