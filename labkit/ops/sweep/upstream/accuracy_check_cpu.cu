#include "close.cuh"

// Are x and y close everywhere? As a CPU loop. `passed` starts as true.
void accuracy_check(const T* x, const T* y, bool* passed,
                    double rtol, double atol, bool equal_nan,
                    int64_t count) {
    for (int i = 0; i < count; i++) {
        if (!is_close(x[i], y[i], rtol, atol, equal_nan)) *passed = false;
    }
}
