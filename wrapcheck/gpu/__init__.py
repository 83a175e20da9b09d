"""Runs kernels on a real GPU. Importing this package loads neither CuPy nor the driver; `timing` does."""

from typing import TYPE_CHECKING

import lazy_loader

from wrapcheck.gpu.card import Device, cupy_wheels, device, require
from wrapcheck.gpu.here import launch_here
from wrapcheck.gpu.layout import bytes_needed
from wrapcheck.gpu.parent import measure, sanitize
from wrapcheck.gpu.raw import from_raw_kernel, function_of, raw_input, raw_kernel

if TYPE_CHECKING:
    from wrapcheck.gpu import timing
else:
    __getattr__ = lazy_loader.attach(__name__, ["timing"])[0]

__all__ = [
    "Device",
    "bytes_needed",
    "cupy_wheels",
    "device",
    "from_raw_kernel",
    "function_of",
    "launch_here",
    "measure",
    "raw_input",
    "raw_kernel",
    "require",
    "sanitize",
    "timing",
]
