// Static shared memory, a barrier, and two-dimensional blocks of 16 by 4 threads.
extern "C" __global__ void transpose(const float* in, float* out, int rows, int cols) {
    __shared__ float tile[16][17];
    int row = blockIdx.y * 16, col = blockIdx.x * 16;
    for (int r = threadIdx.y; r < 16; r += blockDim.y)
        if (row + r < rows && col + threadIdx.x < cols)
            tile[r][threadIdx.x] = in[(size_t)(row + r) * cols + col + threadIdx.x];
    __syncthreads();
    for (int c = threadIdx.y; c < 16; c += blockDim.y)
        if (col + c < cols && row + threadIdx.x < rows)
            out[(size_t)(col + c) * rows + row + threadIdx.x] = tile[threadIdx.x][c];
}
