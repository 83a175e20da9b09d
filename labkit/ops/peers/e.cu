#include <cstdint>

__global__ void fill(char* out, int n) {
    int first = int(blockIdx.x * 256 + threadIdx.x);
    for (int i = first; i < n; i += 4096 * 256)
        out[i] = 1;
}

void launch(char* out, int rows, int cols) {
    int64_t n = int64_t(rows) * cols;
    if (n > INT32_MAX) throw "too large";
    fill<<<4096, 256>>>(out, int(n));
}
