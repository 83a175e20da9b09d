// The math library, in float or double. Each thread writes 16 results.
#include <cmath>

template <typename T>
__global__ void math_table(const T* x, T* results, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    T v = x[i], size = fabs(v);
    T values[] = {exp(v),  log(size), sqrt(size), rsqrt(size), sin(v),     cos(v * 1048576), tanh(v),  erf(v),
                  1 / v,   cbrt(v),   log1p(size), atan2(v, T(2)), pow(size, T(1.5)), fmod(v, T(0.75)),
                  floor(v), fmax(v, T(0))};
    for (int k = 0; k < 16; ++k) results[16 * i + k] = values[k];
}
