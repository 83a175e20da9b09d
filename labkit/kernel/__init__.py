"""CUDA source, and the PTX that NVRTC makes of it."""

from labkit.kernel.ptx import DEFAULT_ARCH, Ptx, compile_kernel, options
from labkit.kernel.source import Kernel

__all__ = ["DEFAULT_ARCH", "Kernel", "Ptx", "compile_kernel", "options"]
