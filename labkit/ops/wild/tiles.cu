// Doubles each element. A block takes a tile of 1,024.
extern "C" __global__ void twice(const float* x, float* out,
                                 long long n) {
    long long start = blockIdx.x * 1024LL;
    int count = n - start;
    if (count > 1024) count = 1024;
    for (int k = threadIdx.x; k < count; k += blockDim.x)
        out[start + k] = 2 * x[start + k];
}
