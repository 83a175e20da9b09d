#include <cstdint>

__global__ void sum(const int* x, int64_t* out,
                    int rows, int cols) {
    // your code
}

// A thread for each column.
void launch(const int* x, int64_t* out, int rows, int cols) {
    int64_t blocks = (int64_t(cols) + 255) / 256;
    sum<<<blocks, 256>>>(x, out, rows, cols);
}
