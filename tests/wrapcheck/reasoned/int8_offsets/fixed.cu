extern "C" __global__ void int8_offsets(const signed char* flow, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = x[i + 16 + flow[i]];
}
