#include "cross.cuh"

// Each tensor is seen as [outer, 3, inner]. This is the flat index at which a vector starts.
__device__ int64_t start_of(int64_t vector, int64_t inner) {
    int64_t offset = vector / inner * (3 * inner);
    offset += vector % inner;
    return offset;
}

extern "C" __global__ void cross_forward(const T* x, const T* y, T* out,
                                         int64_t vectors, int64_t inner) {
    GRID_LOOP(int64_t, i, vectors) {
        int64_t start = start_of(i, inner);
        cross_one(x, y, out, start, inner);
    }
}

extern "C" __global__ void cross_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                                          int64_t vectors, int64_t inner) {
    GRID_LOOP(int64_t, i, vectors) {
        int64_t start = start_of(i, inner);
        cross_one(y, dout, dx, start, inner);
        cross_one(dout, x, dy, start, inner);
    }
}

// The launchers: one thread for each vector.
void launch_forward(const T* x, const T* y, T* out, int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_forward<<<blocks_for(vectors), 512>>>(x, y, out, vectors, inner);
}

void launch_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                     int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_backward<<<blocks_for(vectors), 512>>>(x, y, dout, dx, dy, vectors, inner);
}
