"""The sweep's elementwise_grad as two CuPy RawKernels: before the fix, and after it."""

import cupy

from labkit.ops.sweep.divide import ELEMENTWISE_GRAD

# The device code of buggy/divide.cu, and the compiler's options: the headers, and float16 for T.
code, options = ELEMENTWISE_GRAD.for_cupy("buggy")
buggy = cupy.RawKernel(code, "divide_grad_grad", options)

code, options = ELEMENTWISE_GRAD.for_cupy("fixed")
fixed = cupy.RawKernel(code, "divide_grad_grad", options)
