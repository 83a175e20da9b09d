#include "labkit.cuh"

// Host code: is x one matrix or a batch of them? The routine that it picks is not run.
void svdvals_grad(int64_t numel, int64_t rows, int64_t columns,
                  int64_t& matrices, int64_t& takes_batched_branch) {
    if (numel == 0) return;
    int m = rows;
    int n = columns;
    int count = numel / (m * n);
    matrices = count;
    takes_batched_branch = count != 1;
}
