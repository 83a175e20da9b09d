#include "kldiv.cuh"

// The Kullback-Leibler loss of log-probabilities x against target. `loss` starts as 0.
extern "C" __global__ void kldiv_loss(const T* x, const T* target, T* loss,
                                      int reduction, int64_t numel, int64_t divisor) {
    T total = 0;
    GRID_LOOP(int64_t, i, numel) {
        T term = target[i] > 0 ? target[i] * (log(target[i]) - x[i]) : 0;
        if (reduction == NONE) loss[i] = term;
        total += term;
    }
    if (reduction == NONE) return;
    total = block_sum(total);
    if (threadIdx.x == 0) atomicAdd(loss, total / divisor);
}

void launch(const T* x, const T* target, T* loss,
            int reduction, int64_t numel, int64_t samples) {
    if (numel == 0) return;
    int64_t batch = samples;
    int64_t divisor = reduction == MEAN ? numel : 1;
    if (reduction == BATCHMEAN && batch > 0) divisor = batch;
    kldiv_loss<<<blocks_for(numel), 512>>>(x, target, loss, reduction, numel, divisor);
}
