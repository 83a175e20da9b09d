#include "labkit.cuh"

// Host code: a wide matrix is first cut into a square and the rest. Neither formula is run.
void qr_grad(int64_t rows, int64_t columns,
             int64_t& takes_wide_branch, int64_t& square_end, int64_t& rest_end) {
    int64_t m = rows;
    int64_t n = columns;
    if (m >= n) {
        takes_wide_branch = false;
    } else {
        takes_wide_branch = true;
        square_end = m;
        rest_end = n;
    }
}
