extern "C" __global__ void int4_pack(const float* x, int* out) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    int word = 0;
    for (int k = 0; k < 8; ++k) word |= (__float2int_rn(x[8 * i + k] * 7) + 8) << 4 * k;
    out[i] = word;
}
