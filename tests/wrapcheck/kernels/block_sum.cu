// A template, dynamic shared memory, and the barriers that also count.
template <typename T, int Items>
__global__ void block_sum(const T* x, T* sums, int* facts, int n) {
    extern __shared__ __align__(8) unsigned char storage[];
    T* partial = reinterpret_cast<T*>(storage);
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * Items;
    T mine = 0;
    for (int k = 0; k < Items && first + k < n; ++k) mine += x[first + k];
    partial[threadIdx.x] = mine;
    int positive = __syncthreads_count(mine > 0);
    int full = __syncthreads_and(first < n);
    int ends = __syncthreads_or(first >= n);
    for (int live = blockDim.x / 2; live > 0; live /= 2) {
        if (threadIdx.x < live) partial[threadIdx.x] += partial[threadIdx.x + live];
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = partial[0];
        facts[3 * blockIdx.x] = positive;
        facts[3 * blockIdx.x + 1] = full != 0;
        facts[3 * blockIdx.x + 2] = ends != 0;
    }
}
