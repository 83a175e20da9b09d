#include "kldiv.cuh"

// The gradient of the loss with respect to x. dloss is one number, unless the reduction is NONE.
extern "C" __global__ void kldiv_loss_grad(const T* target, const T* dloss, T* dx,
                                           int reduction, int64_t numel, int64_t divisor) {
    GRID_LOOP(int64_t, i, numel) {
        T g = dloss[reduction == NONE ? i : 0];
        dx[i] = target[i] > 0 ? -target[i] * g / divisor : 0;
    }
}

void launch(const T* target, const T* dloss, T* dx,
            int reduction, int64_t numel, int64_t samples) {
    if (numel == 0) return;
    int batch = samples;
    int count = numel;
    int64_t divisor = reduction == MEAN ? count : reduction == BATCHMEAN ? batch : 1;
    kldiv_loss_grad<<<blocks_for(numel), 512>>>(target, dloss, dx, reduction, numel, divisor);
}

// Upstream also has a library repeat dloss up to the size of x. That call is not run here.
void count_repeats(int64_t numel, int64_t dloss_size, int64_t& repeats) {
    if (numel == 0) return;
    int count = numel;
    int copies = count / dloss_size;
    repeats = copies;
}
