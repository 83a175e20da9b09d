"""The two RawKernels, side by side on a GPU: `python -m labkit.ops.lerp.raw`. It takes 13 GB."""

import cupy
import numpy as np

from labkit.ops.lerp import LERP

# Each is a cupy.RawKernel of the text that the simulator runs, with float16 for T.
buggy = LERP.raw_kernel("buggy")  # buggy.cu: the three sizes are int
fixed = LERP.raw_kernel("fixed")  # fixed.cu: they are int64_t


def last_gradient(kernel: cupy.RawKernel, size_type: type[np.integer], n: int) -> float:
    """The last element of dx, for a dout of n ones and a weight of 0.25. The right value is 0.75."""
    weight, dout = cupy.full(1, 0.25, np.float16), cupy.ones(n, np.float16)
    dx, dy = cupy.zeros_like(dout), cupy.zeros_like(dout)
    size = np.array([n]).astype(size_type)[0]  # narrowed as C++ would: CuPy passes whatever it is given
    kernel((-(-n // 512),), (512,), (weight, np.bool_(True), dout, dx, dy, size, size, size))
    return float(dx[-1])


if __name__ == "__main__":
    for n in (2**31 - 1, 2**31):
        print(
            f"n = {n:,}: buggy {last_gradient(buggy, np.int32, n)}, fixed {last_gradient(fixed, np.int64, n)}"
        )
