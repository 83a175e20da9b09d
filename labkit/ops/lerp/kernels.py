"""lerp's backward pass as two CuPy RawKernels: before the fix, and after it."""

import cupy

from labkit.ops.lerp import LERP

# The device code of buggy.cu, and the compiler's options: the headers, and float16 for T.
code, options = LERP.for_cupy("buggy")
buggy = cupy.RawKernel(code, "lerp_backward", options)

code, options = LERP.for_cupy("fixed")
fixed = cupy.RawKernel(code, "lerp_backward", options)
