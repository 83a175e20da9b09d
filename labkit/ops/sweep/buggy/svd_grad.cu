#include "labkit.cuh"

// Host code: keeps k singular vectors. A dimension longer than k adds a term to the gradient, which
// needs an identity matrix of that size (0: no such term). The algebra is not run.
void svd_grad(int64_t rows, int64_t columns,
              int64_t& vectors_kept, int64_t& left_identity, int64_t& right_identity) {
    int m = rows;
    int n = columns;
    int k = rows < columns ? rows : columns;
    vectors_kept = k;
    left_identity = m > k ? m : 0;
    right_identity = n > k ? n : 0;
}
