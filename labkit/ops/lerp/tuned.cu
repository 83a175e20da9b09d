#include "tiles.cuh"

// The backward pass of out = x + w * (y - x), 16 bytes at a time.
extern "C" __global__ void lerp_backward(
        const T* weight, bool one_weight, const T* dout, T* dx, T* dy,
        int64_t out_size, int64_t x_size, int64_t y_size) {
    int i = threadIdx.x * PACK;
    TILE_LOOP(base, out_size) {  // base is an int64_t
        int count = in_tile(base, out_size);
        Pack grads = load(dout + base, i, count), weights, to_x, to_y;
        if (one_weight) for (T& w : weights.at) w = *weight;
        else weights = load(weight + base, i, count);
        for (int k = 0; k < PACK; k++) {
            Math w = weights.at[k], g = grads.at[k];
            to_x.at[k] = g - w * g;
            to_y.at[k] = w * g;
        }
        if (dx) store(dx + base, i, in_tile(base, x_size), to_x);
        if (dy) store(dy + base, i, in_tile(base, y_size), to_y);
    }
}

// The launcher: one block for each tile.
void launch(const T* weight, bool one_weight, const T* dout, T* dx, T* dy,
            int64_t numel, int64_t x_size, int64_t y_size) {
    if (numel == 0) return;
    lerp_backward<<<tiles_for(numel), THREADS>>>(
        weight, one_weight, dout, dx, dy, numel, x_size, y_size);
}
