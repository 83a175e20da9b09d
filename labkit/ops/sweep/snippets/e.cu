#include "labkit.cuh"

void prepare(int64_t rows, int64_t columns, int64_t& tile_width, int64_t& left_over) {
    int width = columns < 1024 ? columns : 1024;
    int spare = rows * columns % 32;
    tile_width = width;
    left_over = spare;
}
