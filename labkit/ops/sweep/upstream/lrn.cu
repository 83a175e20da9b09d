#include "labkit.cuh"

// How the routine underneath holds a dimension. That routine is not run.
using Dimension = int;

// Host code: reads the four dimensions of x and hands them on.
void lrn(int64_t samples, int64_t channels, int64_t height, int64_t width,
         int64_t& N, int64_t& C, int64_t& H, int64_t& W) {
    int64_t n = samples, c = channels, h = height, w = width;
    REQUIRE(n <= INT_MAX && c <= INT_MAX && h <= INT_MAX && w <= INT_MAX,
            "lrn takes dimensions up to 2147483647, not [%lld, %lld, %lld, %lld]",
            (long long)n, (long long)c, (long long)h, (long long)w);
    N = Dimension(n);
    C = Dimension(c);
    H = Dimension(h);
    W = Dimension(w);
}
