#include "close.cuh"

// The result starts out true. Any thread that finds a pair too far apart makes it false.
template <class Index>
__global__ void allclose(
    const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
    Index n) {
    unsigned first = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned step = blockDim.x * gridDim.x;
    for (Index i = first; i < n; i += step) {
        T a = x[i], b = y[i];
        if (!is_close(a, b, rtol, atol, equal_nan)) *result = false;
    }
}

// The launcher: host code, which works out the grid and n.
extern "C" __global__ void plan(int64_t numel, Out blocks, Out threads, Out n, Out variant) {
    if (numel == 0) return;
    launch_1d(numel, blocks, threads, 4);  // a thread for every 4 elements
    n = numel;
    variant = n <= INT_MAX ? USE_INT : USE_INT64;
}
