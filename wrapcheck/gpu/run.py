"""What the child process does with a job: map, fill, launch, compare."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import cupy
import numpy as np

from wrapcheck.gpu import elements, raw
from wrapcheck.gpu.arena import mapped
from wrapcheck.gpu.card import DriverError, call
from wrapcheck.gpu.here import Refused, launch_here
from wrapcheck.gpu.layout import Layout, Region, bytes_needed, lay_out, require_room
from wrapcheck.job import Job, Measurement
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.errors import Unavailable
from wrapcheck.model.launch import Array, Expect, Tensor
from wrapcheck.model.report import Answer, Outcome, TensorMap
from wrapcheck.process import Progress

CANARY = 0xC3  # every byte of the slack and of the neighbour
FAULTS: dict[str, Outcome] = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": "out_of_bounds",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "out_of_bounds",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE": "out_of_bounds",
    "CUDA_ERROR_ASSERT": "crash",
    "CUDA_ERROR_LAUNCH_FAILED": "crash",  # a trap
    "CUDA_ERROR_ILLEGAL_INSTRUCTION": "crash",
    "CUDA_ERROR_HARDWARE_STACK_ERROR": "crash",
}


def run(job: Job, guards: bool, cap: int | None, progress: Progress) -> tuple[Measurement, bool]:
    """The measurement, and whether this process can run another job."""
    progress("compiling")
    function = raw.load(job)
    if job.launch.refusal():
        measurement = _refused(function, job)
    else:
        pool = cupy.get_default_memory_pool()
        pool.free_all_blocks()
        require_room(bytes_needed(job, guards), call("cuMemGetInfo")[0], "what is free")
        layout = lay_out(job, guards)
        pool.set_limit(size=cap - layout.mapped if cap else 0)
        try:
            with mapped(layout) as base:
                measurement = _measure(function, job, layout, base, progress)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise Unavailable(f"A formula needs more GPU memory than the tensors leave: {error}") from None
        measurement = replace(measurement, bytes_used=layout.mapped + pool.total_bytes())
    return measurement, _wait() is None


def run_plainly(job: Job) -> str | None:
    """Runs with each tensor in an allocation of its own size. Returns what stopped it, if anything."""
    cupy.cuda.set_allocator(None)
    cupy.cuda.Device().use()
    needed = sum(tensor.nbytes for tensor in job.launch.tensors.values())
    require_room(needed, call("cuMemGetInfo")[0], "what is free")
    try:
        launch_here(job)
    except Refused:
        return "launch refused"
    return _wait()


def _wait() -> str | None:
    """Waits for the GPU, and names the error that ended its work."""
    try:
        call("cuCtxSynchronize")
    except DriverError as error:
        return str(error)
    return None


def _refused(function: object, job: Job) -> Measurement:
    """A grid or block past CUDA's limits. Nothing will run, so the driver is asked with null pointers."""
    launch = job.launch
    message = str(launch.refusal())
    if all(-(2**31) <= size < 2**32 for size in (*launch.grid, *launch.block)):
        try:
            raw.start(function, job, defaultdict(int))
        except DriverError as error:
            message += f" (the driver said {error})"
        else:
            return Measurement("unknown", f"{message}, yet this driver took the launch")
    return _not_launched(job, message)


def _not_launched(job: Job, message: str) -> Measurement:
    """An answer is then still its fill."""

    def start(name: str) -> Array:
        tensor = job.launch.tensors[name]
        on_host = replace(tensor, fill=cupy.asnumpy(tensor.fill)) if tensor.is_array else tensor
        return on_host.at(np.zeros(1, np.int64))

    return Measurement("launch_failed", message, answer=_answer(job, start))


def _measure(function: object, job: Job, layout: Layout, base: int, progress: Progress) -> Measurement:
    held = {name: _Held(base, region) for name, region in layout.regions.items()}
    for name, one in held.items():
        progress(f"filling {name}")
        for slack in one.slack:
            elements.set_bytes(slack, CANARY)
        if name == layout.neighbour:
            elements.set_bytes(one.bits, CANARY)
        elif name in job.poisoned or (name in job.expect and not job.expect[name].accumulated):
            elements.set_bytes(one.bits, poison_of(one.tensor))
        else:
            elements.fill(name, one.tensor, one.bits, layout.regions[name].own_elements())
    call("cuCtxSynchronize")  # an error up to here is not the kernel's
    progress("running the kernel")
    try:
        raw.start(function, job, {name: one.address for name, one in held.items()})
    except DriverError as error:
        if str(error) not in FAULTS:  # else an earlier launch of the sequence has faulted
            return _not_launched(job, f"the driver refused the launch: {error}")
    if fault := _wait():
        message = f"the kernel stopped with {fault}"
        return Measurement(FAULTS.get(fault, "unknown"), message, answer=_answer(job, None))
    return _judge(job, held, layout.neighbour, progress)


def _judge(job: Job, held: dict[str, "_Held"], neighbour: str | None, progress: Progress) -> Measurement:
    rules = {name: state_rule(held[name].tensor, expect) for name, expect in job.expect.items()}
    rules |= {name: written_rule(held[name].tensor) for name in job.poisoned}
    if neighbour:
        canary = _repeated(CANARY, held[neighbour].tensor)
        rules[neighbour] = lambda _, bits: (bits != canary).astype(np.uint8)
    faults: list[str] = []
    maps, first_bad, strayed = [], None, False
    for name, one in held.items():
        tensor, strays = one.tensor, one.strays()
        spans, first, bad = (
            elements.survey(name, one.bits, rules[name], progress) if name in rules else ((), None, 0)
        )
        if name in job.poisoned:  # its values were not judged
            spans = tuple(replace(span, state="written") if span.state == "right" else span for span in spans)
        shape = (tensor.shape, tensor.dtype.name, tensor.size)
        maps.append(TensorMap(name, *shape, spans, strays, complete=name in rules))
        if strays:
            faults.insert(0, f"{name}[{strays[0]:,}] was written, outside its {tensor.size:,} elements")
            strayed = True
        if first and name == neighbour:
            faults.append(f"{bad:,} elements of {name}, which the kernel was never given, were overwritten")
        elif first:
            faults.append(f"{bad:,} of the {tensor.size:,} elements of {name} are wrong or unwritten")
        first_bad = first_bad or first
    outcome: Outcome = "wrong" if faults else "ok" if job.expect else "unknown"
    if strayed and not neighbour:
        outcome = "out_of_bounds"
    message = "no fault, and no reference to compare with" if outcome == "unknown" else "; ".join(faults)
    answer = _answer(job, lambda name: held[name].bits.get().view(held[name].tensor.dtype))
    return Measurement(outcome, message, tuple(maps), answer, first_bad)


class _Held:
    """A region's memory as arrays: the tensor's bits, and the bytes before and after them."""

    def __init__(self, base: int, region: Region) -> None:
        self.tensor = tensor = region.tensor
        self.address = base + region.start + region.lead
        memory = cupy.cuda.UnownedMemory(base + region.start, region.size, None, device_id=0)

        def array(start: int, size: int) -> Array:
            pointer = cupy.cuda.MemoryPointer(memory, start)
            return cupy.ndarray(size // tensor.dtype.itemsize, elements.bits_type(tensor), pointer)

        end = region.lead + tensor.nbytes
        self.bits = array(region.lead, tensor.nbytes)
        self.slack = array(0, region.lead), array(end, region.size - end)

    def strays(self) -> tuple[int, ...]:
        """The first and last element written on each side of the tensor."""
        found: list[int] = []
        for slack, start in zip(self.slack, (-self.slack[0].size, self.tensor.size), strict=True):
            damaged = (start + np.flatnonzero(slack.get() != _repeated(CANARY, self.tensor))).tolist()
            found += damaged[:1] + damaged[1:][-1:]
        return tuple(found)


def poison_of(tensor: Tensor) -> int:
    """The byte that an output starts as: a NaN that arithmetic does not make, or an unlikely integer."""
    return 0xFF if is_float(tensor.dtype) else 0xA5


def _repeated(byte: int, tensor: Tensor) -> np.generic:
    return np.full(tensor.dtype.itemsize, byte, np.uint8).view(elements.bits_type(tensor))[0]


def state_rule(tensor: Tensor, expect: Expect) -> elements.Rule:
    poison = _repeated(poison_of(tensor), tensor)

    def state(index: Array, bits: Array) -> Array:
        bad = ~expect.matches(index, bits.view(tensor.dtype))
        if expect.accumulated:
            return bad.astype(np.uint8)
        # Only among integers can the poison be the right value.
        unwritten = (bits == poison) & bad if tensor.dtype.kind in "iu" else bits == poison
        return (bad | unwritten).astype(np.uint8) + unwritten.astype(np.uint8)

    return state


def written_rule(tensor: Tensor) -> elements.Rule:
    poison = _repeated(poison_of(tensor), tensor)
    return lambda index, bits: ((bits == poison) & tensor.elements.hold(index)).astype(np.uint8) * 2


def _answer(job: Job, read: Callable[[str], Array] | None) -> Answer | None:
    for name, expect in job.expect.items():
        tensor = job.launch.tensors[name]
        if expect.accumulated and tensor.size == 1:
            kind = float if is_float(tensor.dtype) else bool if tensor.dtype.kind == "b" else int
            expected = np.ravel(expect.values(np.zeros(1, np.int64)))[0]
            return Answer(name, kind(read(name)[0]) if read else None, kind(expected))
    return None
