#include "close.cuh"

// Are x and y close everywhere? `passed` starts as true.
extern "C" __global__ void accuracy_check(const T* x, const T* y, bool* passed,
                                          double rtol, double atol, bool equal_nan,
                                          int64_t count) {
    int64_t start = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    for (int64_t i = start; i < count; i += blockDim.x * gridDim.x) {
        if (!is_close(x[i], y[i], rtol, atol, equal_nan)) *passed = false;
    }
}

void launch(const T* x, const T* y, bool* passed, double rtol, double atol, bool equal_nan,
            int64_t numel) {
    if (numel == 0) return;
    int64_t pairs = numel;
    int64_t needed = (pairs + 1023) / 1024;
    int blocks = needed > 1024 ? 1024 : needed;
    accuracy_check<<<blocks, 1024>>>(x, y, passed, rtol, atol, equal_nan, pairs);
}
