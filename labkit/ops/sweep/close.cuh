// What accuracy_check and isclose share.
#pragma once
#include "labkit.cuh"

// NumPy's rule: an infinity is close only to itself.
__host__ __device__ inline bool is_close(Math x, Math y, double rtol, double atol, bool equal_nan) {
    double a = x, b = y, gap = fabs(a - b);
    if (a != a || b != b) return equal_nan && a != a && b != b;
    return a == b || (!isinf(gap) && gap <= atol + rtol * fabs(b));
}
