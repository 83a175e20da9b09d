#include "labkit.cuh"

void prepare(int64_t rows, int64_t columns, int64_t& elements) {
    int64_t dims[] = {rows, columns};
    int64_t total = 1;
    for (int axis = 0; axis < 2; axis++) total = total * dims[axis];
    elements = total;
}
