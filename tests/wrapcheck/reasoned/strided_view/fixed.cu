#include <cuda_fp16.h>
struct View {
    const __half* data;
    int size[2], stride[2];
    __device__ long long offset(int i) const {
        long long at = 0;
        for (int d = 1; d >= 0; --d) {
            at += (long long)(i % size[d]) * stride[d];
            i /= size[d];
        }
        return at;
    }
};
extern "C" __global__ void strided_view(View view, __half* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = view.data[view.offset(i)];
}
