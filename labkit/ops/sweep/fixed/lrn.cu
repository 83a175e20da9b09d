#include "labkit.cuh"

// How the routine underneath holds a dimension. That routine is not run.
using Dimension = int64_t;

// Host code: reads the four dimensions of x and hands them on.
void lrn(int64_t samples, int64_t channels, int64_t height, int64_t width,
         int64_t& N, int64_t& C, int64_t& H, int64_t& W) {
    int64_t n = samples, c = channels, h = height, w = width;
    N = Dimension(n);
    C = Dimension(c);
    H = Dimension(h);
    W = Dimension(w);
}
