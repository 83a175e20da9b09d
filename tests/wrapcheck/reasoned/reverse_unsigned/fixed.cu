extern "C" __global__ void reverse_unsigned(const unsigned char* x, unsigned char* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    y[n - 1 - i] = x[i] + x[3999999999u - i] + (i >= 3000000000u ? x[i - 3000000000u] : 0);
}
