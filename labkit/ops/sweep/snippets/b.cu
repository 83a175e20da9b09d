#include "labkit.cuh"

extern "C" __global__ void copy(const T* x, T* out, int64_t rows, int64_t columns) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int64_t i = first; i < rows * columns; i += blockDim.x * gridDim.x) out[i] = x[i];
}

void launch(const T* x, T* out, int64_t rows, int64_t columns) {
    copy<<<4096, 256>>>(x, out, rows, columns);
}
