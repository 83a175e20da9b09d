#include "labkit.cuh"

// The cell routine underneath is not run.
__device__ void cell(int units, Out cell_size) { cell_size = units; }

// Host code: a row of the input holds four gates, each of the hidden size.
extern "C" __global__ void plan(int64_t width, Out gate_bias_end, Out cell_size) {
    int hidden = width / 4;
    gate_bias_end = 4 * hidden;
    cell(hidden, cell_size);
}
