#include "labkit.cuh"

// The backward pass of out = x + w * (y - x).
extern "C" __global__ void lerp_backward(
        const T* weight, bool one_weight, const T* dout, T* dx, T* dy,
        int64_t out_size,
        int64_t x_size,
        int64_t y_size) {
    GRID_LOOP(int64_t, i, out_size) {
        Math w = weight[one_weight ? 0 : i];
        Math g = dout[i];
        if (dx && i < x_size) dx[i] = g - w * g;
        if (dy && i < y_size) dy[i] = w * g;
    }
}

// The launcher: host code, which works out the grid and starts the kernel.
void launch(const T* weight, bool one_weight, const T* dout, T* dx, T* dy,
            int64_t numel, int64_t x_size, int64_t y_size) {
    if (numel == 0) return;
    int64_t out_size = numel;
    if (!one_weight) {
        int64_t expanded = numel;  // the weight, at full size
        out_size = expanded;
    }
    lerp_backward<<<blocks_for(out_size), 512>>>(
        weight, one_weight, dout, dx, dy, out_size, x_size, y_size);
}
