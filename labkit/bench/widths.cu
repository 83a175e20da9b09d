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

// Starts one of the two, with indices of this type.
template <class Index>
void launch(bool permuted, const float* x, float* out, int64_t n) {
    if (permuted) permute<Index><<<blocks_for(n), 512>>>(x, out, n, 7, 5, 3, 64);
    else twice<Index><<<blocks_for(n), 512>>>(x, out, n);
}

// Guard: keep int, and refuse a size that it cannot hold.
void launch_int32(bool permuted, const float* x, float* out, int64_t n) {
    REQUIRE(n <= INT_MAX, "%lld elements are too many for an int", (long long)n);
    launch<int>(permuted, x, out, n);
}

// Widen: 64 bits at every size.
void launch_int64(bool permuted, const float* x, float* out, int64_t n) {
    launch<int64_t>(permuted, x, out, n);
}

// Dispatch: compile both, and choose by the size.
void launch_dispatch(bool permuted, const float* x, float* out, int64_t n) {
    if (n <= INT_MAX) launch<int>(permuted, x, out, n);
    else launch<int64_t>(permuted, x, out, n);
}
