"""grid_sample as two CuPy RawKernels: before the fix, and after it."""

import cupy

from labkit.ops.grid_sample import GRID_SAMPLE

# The device code of buggy.cu, and the compiler's options: the headers, and float16 for T.
code, options = GRID_SAMPLE.for_cupy("buggy")
buggy = cupy.RawKernel(code, "sample_2d", options)

code, options = GRID_SAMPLE.for_cupy("fixed")
# CuPy finds a RawKernel by a plain name, which a template does not have. So take its 64-bit instance.
code = code.replace("template <class Index>\n__global__", 'using Index = int64_t;\nextern "C" __global__')
fixed = cupy.RawKernel(code, "sample_2d", options)
