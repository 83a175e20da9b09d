#include "labkit.cuh"

void prepare(int64_t rows, int64_t columns, int64_t& last_row_offset) {
    int pitch = columns;
    last_row_offset = (rows - 1) * pitch;
}
