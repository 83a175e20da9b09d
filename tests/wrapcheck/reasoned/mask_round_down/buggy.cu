extern "C" __global__ void mask_round_down(const unsigned char* x, unsigned char* y, size_t n, unsigned group) {
    size_t i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    size_t leader = i & ~(group - 1);
    y[i] = x[i] - x[leader];
}
