"""cross's forward pass as two CuPy RawKernels: before the fix, and after it."""

import cupy

from labkit.ops.cross import CROSS

# The device code of buggy.cu, and the compiler's options: the headers, and float16 for T.
code, options = CROSS.for_cupy("buggy")
buggy = cupy.RawKernel(code, "cross_forward", options)

code, options = CROSS.for_cupy("fixed")
fixed = cupy.RawKernel(code, "cross_forward", options)
