#include <cstdint>

// Fills the rows that are listed in `chosen`.
__global__ void fill(char* out, const int* chosen, int cols) {
    char* row = out + chosen[blockIdx.x] * cols;
    for (int64_t c = threadIdx.x; c < cols; c += 256)
        row[c] = 1;
}

// `count`, the length of the list, is on the GPU too.
void launch(char* out, const int* chosen, const unsigned* count,
            int cols) {
    unsigned blocks = 0;
    cudaMemcpy(&blocks, count, 4, cudaMemcpyDeviceToHost);
    fill<<<blocks, 256>>>(out, chosen, cols);
}
