#include "labkit.cuh"

// The softmax routine underneath. Only its first step is run: it splits each row by class.
void softmax(int classes, int64_t row_length, int64_t& class_count, int64_t& per_class) {
    class_count = classes;
    per_class = row_length / classes;
}

// Host code: views x, of shape [before, length, after], as a matrix.
void gumbel_softmax(int64_t before, int64_t length, int64_t after,
                    int64_t& rows, int64_t& columns, int64_t& class_count, int64_t& per_class) {
    if (before * length * after == 0) return;
    int64_t axis_length = length;
    REQUIRE(axis_length <= INT_MAX,
            "softmax takes an axis of at most 2147483647 elements, not %lld", (long long)axis_length);
    int height = before;
    int width = length * after;
    softmax(axis_length, width, class_count, per_class);
    rows = height;
    columns = width;
}
