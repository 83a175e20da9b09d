#include "labkit.cuh"

// Host code: only a system with more equations than unknowns has residuals. No solver is run.
void lstsq(int64_t rows, int64_t columns, int64_t& computes_residuals) {
    int m = rows;
    int n = columns;
    computes_residuals = m > n;
}
