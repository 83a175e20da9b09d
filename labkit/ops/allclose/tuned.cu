#include "close.cuh"
#include "tiles.cuh"

// The result starts out true. Any thread that finds a pair too far apart makes it false.
extern "C" __global__ void allclose(
    const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
    int64_t n) {
    int i = threadIdx.x * PACK;
    TILE_LOOP(base, n) {  // base is an int64_t
        int count = in_tile(base, n);
        Pack a = load(x + base, i, count), b = load(y + base, i, count);
        bool close = true;  // past the end, both packs hold zeros
#pragma unroll
        for (int k = 0; k < PACK; k++) close &= is_close(a.at[k], b.at[k], rtol, atol, equal_nan);
        if (!close) *result = false;
    }
}

// The launcher: one block for each tile. One kernel serves every size, so there is no dispatch.
void launch(const T* x, const T* y, bool* result, double rtol, double atol, bool equal_nan,
            int64_t numel) {
    if (numel == 0) return;
    allclose<<<tiles_for(numel), THREADS>>>(x, y, result, rtol, atol, equal_nan, numel);
}
