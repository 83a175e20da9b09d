#include "vendor.cuh"  // not yours: void vendor_sort(int, int64_t&)

void prepare(int64_t rows, int64_t columns, int64_t& sorted) {
    int count = rows * columns;
    vendor_sort(count, sorted);
}
