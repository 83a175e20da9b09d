// Sets each of the n elements of `out` to 1. There is a thread for each element.
extern "C" __global__ void fill(float* out, long long n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 1;
}
