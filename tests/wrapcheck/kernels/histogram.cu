// Atomics on shared and global memory. No result depends on the order of the threads.
#include <cuda_fp16.h>

__device__ void atomic_max(float* at, float value) {
    int* bits = reinterpret_cast<int*>(at);
    int seen = *bits, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(bits, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
    } while (seen != assumed);
}

extern "C" __global__ void histogram(const int* x, unsigned* bins, int* stats, unsigned long long* squares,
                                     float* floats, double* mean, __half* odd, int n) {
    __shared__ unsigned mine[16];
    if (threadIdx.x < 16) mine[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int v = x[i];
        atomicAdd(&mine[v & 15], 1);
        atomicMin(&stats[0], v);
        atomicMax(&stats[1], v);
        atomicOr(&stats[2], v & 0x55);
        atomicXor(&stats[3], v);
        atomicSub(&stats[4], v);
        atomicInc(reinterpret_cast<unsigned*>(&stats[5]), 6);
        atomicExch(&stats[6], n);
        atomicAdd(squares, (unsigned long long)(v * v) << 20);
        atomicAdd(&floats[0], v * 0.25f);
        atomic_max(&floats[1], v * 0.5f);
        atomicAdd(mean, (double)v / n);
        atomicAdd(&odd[v & 1], __float2half(1.0f));
    }
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&bins[threadIdx.x], mine[threadIdx.x]);
}
