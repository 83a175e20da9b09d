extern "C" __global__ void unsigned_pad(const float* x, float* y, unsigned pad) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    long long source = i - pad;
    y[i] = source < 0 ? 0.0f : x[source];
}
