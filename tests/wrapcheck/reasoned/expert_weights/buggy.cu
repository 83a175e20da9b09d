__device__ __noinline__ const signed char* matrix(const signed char* all, int which, int rows, int cols) {
    return all + which * rows * cols;
}
extern "C" __global__ void expert_weights(const int* expert_of, const signed char* weights, float* out, int rows, int cols) {
    const signed char* w = matrix(weights, expert_of[blockIdx.x], rows, cols);
    float sum = 0.0f;
    for (int c = 0; c < cols; ++c) sum += w[threadIdx.x * cols + c];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
