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

// The launcher: host code, which works out the grid and out_size.
extern "C" __global__ void plan(int64_t numel, int64_t weights,
                                Out blocks, Out threads, Out out_size) {
    if (numel == 0) return;
    if (weights == 1) {
        out_size = numel;
    } else {
        int64_t expanded = numel;  // the weight, at full size
        out_size = expanded;
    }
    launch_1d(out_size, blocks, threads);
}
