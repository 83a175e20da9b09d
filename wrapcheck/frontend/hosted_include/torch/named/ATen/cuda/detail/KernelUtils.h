// Extensions often have their own macros of these names, so a source gets ours only if it includes this header.
#pragma once

// The loop counts in 64 bits, and the visible index is a copy. The step is a product in 32 bits.
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                                                  \
    int64_t wrapcheck_counter = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;                             \
    for (Index i = wrapcheck_counter; wrapcheck_counter < (n); i = wrapcheck_counter += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

namespace at::cuda::detail {
constexpr int CUDA_NUM_THREADS = 1024;
inline int GET_BLOCKS(const int64_t count, const int64_t threads = CUDA_NUM_THREADS) {
    __REQUIRE(count > 0, "a grid for no elements");
    int64_t blocks = (count - 1) / threads + 1;
    TORCH_CHECK(blocks <= INT_MAX);
    return blocks;
}
}
