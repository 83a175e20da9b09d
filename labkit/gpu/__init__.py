"""Runs kernels on a real GPU. Importing this package loads neither CuPy nor the driver."""

from labkit.gpu.card import Device, device, require
from labkit.gpu.here import is_device_array, launch_here
from labkit.gpu.job import Job, Measurement
from labkit.gpu.layout import bytes_needed
from labkit.gpu.parent import measure, sanitize
from labkit.gpu.raw import from_raw_kernel, raw_kernel

__all__ = [
    "Device",
    "Job",
    "Measurement",
    "bytes_needed",
    "device",
    "from_raw_kernel",
    "is_device_array",
    "launch_here",
    "measure",
    "raw_kernel",
    "require",
    "sanitize",
]
