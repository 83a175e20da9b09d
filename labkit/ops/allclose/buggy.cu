#include "close.cuh"

// The result starts out true. Any thread that finds a pair too far apart makes it false.
extern "C" __global__ void allclose(
    const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
    int n) {
    unsigned first = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned step = blockDim.x * gridDim.x;
    for (int i = first; i < n; i += step) {
        T a = x[i], b = y[i];
        if (!is_close(a, b, rtol, atol, equal_nan)) *result = false;
    }
}

// The launcher: host code, which works out the grid and starts the kernel.
void launch(const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
            int64_t numel) {
    if (numel == 0) return;
    int count = numel;
    int needed = (count + 1023) / 1024;
    int blocks = needed < 1024 ? needed : 1024;
    allclose<<<blocks, 1024>>>(x, y, result, rtol, atol, equal_nan, count);
}
