#include "labkit.cuh"

// Host code: only a system with more equations than unknowns has residuals. No solver is run.
extern "C" __global__ void plan(int64_t rows, int64_t columns, Out computes_residuals) {
    int m = rows;
    int n = columns;
    computes_residuals = m > n;
}
