#include "labkit.cuh"

// The softmax routine underneath. Only its first step is run: it splits each row by class.
__device__ void softmax(int classes, int64_t row_length, Out class_count, Out per_class) {
    class_count = classes;
    per_class = row_length / classes;
}

// Host code: views x, of shape [before, length, after], as a matrix.
extern "C" __global__ void plan(int64_t before, int64_t length, int64_t after,
                                Out rows, Out columns, Out class_count, Out per_class) {
    if (before * length * after == 0) return;
    int64_t axis_length = length;
    REQUIRE(axis_length <= INT_MAX,
            "softmax takes an axis of at most 2147483647 elements, not %lld", axis_length);
    int height = before;
    int width = length * after;
    softmax(axis_length, width, class_count, per_class);
    rows = height;
    columns = width;
}
