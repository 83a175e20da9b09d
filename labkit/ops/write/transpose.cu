#include <cstdint>

__global__ void transpose(const float* x, float* out,
                          int rows, int cols) {
    // your code
}

// A thread for each element.
void launch(const float* x, float* out, int rows, int cols) {
    int64_t blocks = (int64_t(rows) * cols + 255) / 256;
    transpose<<<blocks, 256>>>(x, out, rows, cols);
}
