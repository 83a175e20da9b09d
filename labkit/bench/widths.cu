#include "labkit.cuh"

// One read and one write for each thread.
template <class Index>
__global__ void twice(const float* x, float* out, Index n) {
    Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}

// The same read and write, after four divisions. x is [any, B, C, D, E], out is [any, D, C, B, E].
template <class Index>
__global__ void permute(const float* x, float* out, Index n, Index B, Index C, Index D, Index E) {
    Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Index rest = i;
    Index e = rest % E; rest /= E;
    Index b = rest % B; rest /= B;
    Index c = rest % C; rest /= C;
    Index d = rest % D; rest /= D;
    out[i] = x[(((rest * B + b) * C + c) * D + d) * E + e];
}

// Guard: keep int, and refuse a size that it cannot hold.
extern "C" __global__ void plan_int32(int64_t n, Out blocks, Out threads, Out variant) {
    REQUIRE(n <= INT_MAX, "%lld elements are too many for an int", n);
    variant = USE_INT;
    launch_1d(n, blocks, threads);
}

// Widen: 64 bits at every size.
extern "C" __global__ void plan_int64(int64_t n, Out blocks, Out threads, Out variant) {
    variant = USE_INT64;
    launch_1d(n, blocks, threads);
}

// Dispatch: compile both, and choose by the size.
extern "C" __global__ void plan_dispatch(int64_t n, Out blocks, Out threads, Out variant) {
    variant = n <= INT_MAX ? USE_INT : USE_INT64;
    launch_1d(n, blocks, threads);
}
