extern "C" __global__ void endless_unsigned(unsigned char* x, size_t n) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) x[i] = 1;
}
