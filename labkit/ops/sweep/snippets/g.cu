#include "labkit.cuh"

void prepare(int64_t rows, int64_t columns, int64_t& workspace_bytes) {
    REQUIRE(rows <= INT_MAX && columns <= INT_MAX, "a side of the matrix is too long");
    int m = rows;
    int n = columns;
    workspace_bytes = m * n * 4;
}
