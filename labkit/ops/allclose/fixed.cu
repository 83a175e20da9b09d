#include "close.cuh"

// The result starts out true. Any thread that finds a pair too far apart makes it false.
template <class Index>
__global__ void allclose(
    const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
    Index n) {
    Index first = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    Index step = Index(blockDim.x) * gridDim.x;
    for (Index i = first; i < n; i += step) {
        T a = x[i], b = y[i];
        if (!is_close(a, b, rtol, atol, equal_nan)) *result = false;
    }
}

// The launcher: host code, which works out the grid and starts the kernel.
void launch(const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
            int64_t numel) {
    if (numel == 0) return;
    int64_t n = numel;
    int64_t blocks = blocks_for(n, 4), threads = 512;  // a thread for every 4 elements
    if (n - 1 + blocks * threads <= INT_MAX)
        allclose<int><<<blocks, threads>>>(x, y, result, rtol, atol, equal_nan, n);
    else
        allclose<int64_t><<<blocks, threads>>>(x, y, result, rtol, atol, equal_nan, n);
}
