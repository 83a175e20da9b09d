#include <cstdint>

__global__ void scale(const float* x, const float* gain,
                      float* out, int cols) {
    // your code
}

// A block of 256 threads for each row.
void launch(const float* x, const float* gain, float* out,
            int rows, int cols) {
    scale<<<rows, 256>>>(x, gain, out, cols);
}
