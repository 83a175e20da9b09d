// The comparison, which every version shares.
#pragma once
#include "labkit.cuh"

template <class Number> __device__ inline double widen(Number value) { return value; }

// CuPy compiles with -ftz=true, under which a plain cast would turn the smallest floats into 0.
__device__ inline double widen(float value) {
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
}

// NumPy's documented formula, worked out in double for every element type.
__device__ inline bool is_close(T left, T right, double rtol, double atol, bool equal_nan) {
    double a = widen(Math(left)), b = widen(Math(right));
    if (a == b) return true;
    if (isnan(a) || isnan(b)) return equal_nan && isnan(a) && isnan(b);
    if (isinf(a) || isinf(b)) return false;
    return fabs(a - b) <= atol + __dmul_rn(rtol, fabs(b));  // never fused, so both builds agree
}
