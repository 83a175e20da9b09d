#include <cstdint>

__global__ void add(const float* x, const float* y,
                    float* out, int64_t n) {
    // your code
}

// A thread for each element.
void launch(const float* x, const float* y, float* out,
            int64_t n) {
    if (n == 0) return;
    add<<<(n + 255) / 256, 256>>>(x, y, out, n);
}
