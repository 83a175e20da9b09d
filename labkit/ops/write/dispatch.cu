#include <climits>
#include <cstdint>

template <class Index>
__global__ void first(const float* x, float* out,
                      Index rows, Index cols) {
    Index row = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row < rows) out[row] = x[row * cols];
}

void launch(const float* x, float* out,
            int64_t rows, int64_t cols) {
    // your code
}
