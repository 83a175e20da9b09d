#include "labkit.cuh"

extern "C" __global__ void plan(int64_t rows, int64_t columns, Out last_row_offset) {
    int pitch = columns;
    last_row_offset = (rows - 1) * pitch;
}
