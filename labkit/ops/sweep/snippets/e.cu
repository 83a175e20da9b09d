#include "labkit.cuh"

extern "C" __global__ void plan(int64_t rows, int64_t columns, Out tile_width, Out left_over) {
    int width = columns < 1024 ? columns : 1024;
    int spare = rows * columns % 32;
    tile_width = width;
    left_over = spare;
}
