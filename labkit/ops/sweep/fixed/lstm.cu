#include "labkit.cuh"

// The cell routine underneath is not run.
void cell(int64_t units, int64_t& cell_size) { cell_size = units; }

// Host code: a row of the input holds four gates, each of the hidden size.
void lstm(int64_t width, int64_t& gate_bias_end, int64_t& cell_size) {
    int64_t hidden = width / 4;
    gate_bias_end = 4 * hidden;
    cell(hidden, cell_size);
}
