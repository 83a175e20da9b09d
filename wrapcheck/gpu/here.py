"""Launches in this process, on plain CuPy arrays."""

from wrapcheck.gpu import raw
from wrapcheck.gpu.card import DriverError, require
from wrapcheck.job import Job
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Array, Tensor, is_device_array


class Refused(LabkitError):
    """CUDA does not take the launch."""


def launch_here(job: Job) -> None:
    """Queues the job on the current stream. A fault would break CUDA for this process: simulate first."""
    require()
    if refusal := job.launch.refusal():
        raise Refused(f"CUDA would refuse this launch: {refusal}")
    function = raw.load(job)
    arrays = {name: _array(name, tensor) for name, tensor in job.launch.tensors.items()}
    try:
        raw.start(function, job, {name: array.data.ptr for name, array in arrays.items()})
    except DriverError as error:
        raise Refused(f"the driver refused the launch: {error}") from None


def _array(name: str, tensor: Tensor) -> Array:
    import cupy

    from wrapcheck.gpu.elements import bits_type, fill

    if is_device_array(tensor.fill):
        array = tensor.fill
        if not array.flags.c_contiguous or array.dtype != tensor.dtype or tensor.set:
            raise LabkitError(f"{name} must be a contiguous array of {tensor.dtype}, with no set elements")
        if array.size and array.device != cupy.cuda.Device():
            raise LabkitError(f"{name} is on GPU {array.device.id}, which is not the current one")
        return array
    skipped = tensor.offset % 16
    bits = cupy.empty(skipped + tensor.size, bits_type(tensor))[skipped:]
    fill(name, tensor, bits, [range(tensor.size)])
    return bits
