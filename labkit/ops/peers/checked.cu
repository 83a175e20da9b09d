#include <cstdint>
#include <stdexcept>

// Blocks of `threads` for `n` items. It refuses a grid that
// is too large before <<<...>>> can cut it to 32 bits.
inline unsigned grid_for(int64_t n, int threads) {
    int64_t blocks = n / threads + (n % threads != 0);
    if (n < 0 || blocks > INT32_MAX)
        throw std::length_error("no grid has that size");
    return unsigned(blocks);
}

// Call it after each launch. A fault comes later, while the
// kernel runs, so in tests it also waits for the kernel.
inline void check_launch() {
    cudaError_t error = cudaGetLastError();
#ifdef WAIT_FOR_KERNELS
    if (error == cudaSuccess) error = cudaDeviceSynchronize();
#endif
    if (error != cudaSuccess)
        throw std::runtime_error(cudaGetErrorString(error));
}

__global__ void fill(char* out, int64_t n) {
    int64_t i = int64_t(blockIdx.x) * 256 + threadIdx.x;
    if (i < n) out[i] = 1;
}

void launch(char* out, int rows, int cols) {
    int64_t n = int64_t(rows) * cols;
    if (n == 0) return;  // CUDA refuses an empty grid
    fill<<<grid_for(n, 256), 256>>>(out, n);
    check_launch();
}
