#include "labkit.cuh"

extern "C" __global__ void copy(const T* x, T* out, int64_t rows, int64_t columns) {
    int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows * columns) out[i] = x[i];
}

void launch(const T* x, T* out, int64_t rows, int64_t columns) {
    int size = 256;
    copy<<<(rows * columns + size - 1) / size, size>>>(x, out, rows, columns);
}
