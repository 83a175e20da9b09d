#include "close.cuh"

template <class Index>
__device__ void compare(const T* x, const T* y, bool* out,
                        double rtol, double atol, bool equal_nan, Index count) {
    Index start = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    for (Index i = start; i < count; i += blockDim.x * gridDim.x) {
        out[i] = is_close(x[i], y[i], rtol, atol, equal_nan);
    }
}

// Which pairs are close?
extern "C" __global__ void isclose(const T* x, const T* y, bool* out,
                                   double rtol, double atol, bool equal_nan,
                                   int64_t count, bool wide) {
    if (wide) compare<int64_t>(x, y, out, rtol, atol, equal_nan, count);
    else compare<unsigned>(x, y, out, rtol, atol, equal_nan, count);
}

void launch(const T* x, const T* y, bool* out, double rtol, double atol, bool equal_nan,
            int64_t numel) {
    if (numel == 0) return;
    int64_t needed = (numel + 1023) / 1024;
    int64_t blocks = needed > 1024 ? 1024 : needed, threads = 1024;
    bool wide = numel + blocks * threads + 1 > 4294967295;
    isclose<<<blocks, threads>>>(x, y, out, rtol, atol, equal_nan, numel, wide);
}
