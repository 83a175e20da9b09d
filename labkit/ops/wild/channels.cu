#include <cuda_fp16.h>
// Copy an image of c channels with hw pixels each. One thread per pixel.
extern "C" __global__ void chan(const __half* in, __half* out, int c, int hw) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= hw) return;
    int off = 0;
    for (int k = 0; k < c; ++k, off += hw)
        out[off + p] = in[off + p];
}
