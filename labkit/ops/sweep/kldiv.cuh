// What kldiv_loss and its gradient share.
#pragma once
#include "labkit.cuh"

enum { BATCHMEAN, MEAN, SUM, NONE };  // the reductions

// The sum of `value` over a block of 512 threads.
__device__ inline T block_sum(T value) {
    __shared__ T sums[512];
    sums[threadIdx.x] = value;
    for (unsigned half = 256; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    return sums[threadIdx.x];  // complete in thread 0
}
