extern "C" __global__ void sequence_window(const float* ring, float* out, unsigned head, unsigned tail) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, sequence = head + i;
    if ((int)(sequence - tail) < 0 && i < tail - head) out[i] = ring[sequence % 1048576u];
}
