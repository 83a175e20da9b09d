extern "C" __global__ void search_midpoint(const int* keys, const int* wanted, int* found, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (keys[middle] < wanted[i]) low = middle + 1;
        else high = middle;
    }
    found[i] = low;
}
