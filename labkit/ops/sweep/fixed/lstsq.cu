#include "labkit.cuh"

// Host code: only a system with more equations than unknowns has residuals. No solver is run.
void lstsq(int64_t rows, int64_t columns, int64_t& computes_residuals) {
    int64_t m = rows;
    int64_t n = columns;
    computes_residuals = m > n;
}
