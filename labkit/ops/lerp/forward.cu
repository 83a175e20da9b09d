#include "labkit.cuh"

// The forward pass, which upstream's fix did not touch: all versions share it.
extern "C" __global__ void lerp_forward(const T* weight, bool one_weight,
                                        const T* x, const T* y, T* out, int64_t size) {
    GRID_LOOP(int64_t, i, size) {
        Math w = weight[one_weight ? 0 : i];
        Math start = x[i], end = y[i];
        out[i] = start + w * (end - start);
    }
}

void launch(const T* weight, bool one_weight, const T* x, const T* y, T* out, int64_t numel) {
    if (numel == 0) return;
    lerp_forward<<<blocks_for(numel), 512>>>(weight, one_weight, x, y, out, numel);
}
