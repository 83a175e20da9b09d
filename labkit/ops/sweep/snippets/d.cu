#include "vendor.cuh"  // not yours: void vendor_sort(int, Out)

extern "C" __global__ void plan(int64_t rows, int64_t columns, Out sorted) {
    int count = rows * columns;
    vendor_sort(count, sorted);
}
