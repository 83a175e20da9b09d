#include "labkit.cuh"

// Host code: moves an axis of the weight to the front, and views the result as a matrix.
// The transpose and the matrix multiplies are not run.
void spectral_norm(int64_t before, int64_t length, int64_t after,
                   int64_t axis, int64_t longest,
                   int64_t& rows, int64_t& columns, int64_t& longest_transposed) {
    int64_t height = length;
    int64_t width = before * after;
    rows = height;
    columns = width;
    if (axis != 0) {
        int64_t entry = longest;  // the largest entry in the transposed shape
        longest_transposed = entry;
    }
}
