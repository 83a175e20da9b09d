extern "C" __global__ void tiled_matmul(const float* a, const float* b, float* c, int n, int k) {
    __shared__ float as[16][16], bs[16][16];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
    float sum = 0.0f;
    for (int t = 0; t < k; t += 16) {
        as[ty][tx] = a[row * k + t + tx];
        bs[ty][tx] = b[(t + ty) * n + col];
        __syncthreads();
        for (int j = 0; j < 16; ++j) sum += as[ty][j] * bs[j][tx];
        __syncthreads();
    }
    c[row * n + col] = sum;
}
