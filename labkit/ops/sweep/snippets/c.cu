#include "labkit.cuh"

extern "C" __global__ void copy(const T* x, T* out, int64_t rows, int64_t columns) {
    int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows * columns) out[i] = x[i];
}

extern "C" __global__ void plan(int64_t rows, int64_t columns, Out blocks, Out threads) {
    int size = 256;
    threads = size;
    blocks = (rows * columns + size - 1) / size;
}
