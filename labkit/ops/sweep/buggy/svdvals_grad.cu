#include "labkit.cuh"

// Host code: is x one matrix or a batch of them? The routine that it picks is not run.
extern "C" __global__ void plan(int64_t numel, int64_t rows, int64_t columns,
                                Out matrices, Out takes_batched_branch) {
    if (numel == 0) return;
    int m = rows;
    int n = columns;
    int count = numel / (m * n);
    matrices = count;
    takes_batched_branch = count != 1;
}
