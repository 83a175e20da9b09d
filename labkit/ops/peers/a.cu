#include <cstdint>

__global__ void fill(char* out, int n) {
    int64_t i = int64_t(blockIdx.x) * 256 + threadIdx.x;
    if (i < n) out[i] = 1;
}

void launch(char* out, int rows, int cols) {
    int64_t n = int64_t(rows) * cols;
    fill<<<unsigned((n + 255) / 256), 256>>>(out, n);
}
