extern "C" __global__ void pack_pair(int* xy, float* y, const float* table) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, a = i % 2001 - 1000, b = 500 - i % 1001;
    unsigned word = (unsigned)a << 16 | (unsigned short)b;
    xy[i] = word;
    y[i] = (short)(word >> 16) + table[70000 + (short)word];
}
