#include "labkit.cuh"

extern "C" __global__ void plan(int64_t rows, int64_t columns, Out workspace_bytes) {
    REQUIRE(rows <= INT_MAX && columns <= INT_MAX, "a side of the matrix is too long");
    int m = rows;
    int n = columns;
    workspace_bytes = m * n * 4;
}
