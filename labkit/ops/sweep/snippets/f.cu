#include "labkit.cuh"

extern "C" __global__ void copy(const T* x, T* out, int64_t rows, int64_t columns) {
    GRID_LOOP(int64_t, i, rows * columns) {
        int row = i / columns;
        out[i] = x[row * columns + i % columns];
    }
}

void launch(const T* x, T* out, int64_t rows, int64_t columns) {
    copy<<<blocks_for(rows * columns), 512>>>(x, out, rows, columns);
}
