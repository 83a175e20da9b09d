#include "labkit.cuh"

// Host code: a wide matrix is first cut into a square and the rest. Neither formula is run.
extern "C" __global__ void plan(int64_t rows, int64_t columns,
                                Out takes_wide_branch, Out square_end, Out rest_end) {
    int m = rows;
    int n = columns;
    if (m >= n) {
        takes_wide_branch = false;
    } else {
        takes_wide_branch = true;
        square_end = m;
        rest_end = n;
    }
}
