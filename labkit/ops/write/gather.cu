#include <cstdint>

__global__ void gather(const float* table, const int* ids,
                       float* out, int width) {
    // your code
}

// A block of 256 threads for each id.
void launch(const float* table, const int* ids, float* out,
            int count, int width) {
    gather<<<count, 256>>>(table, ids, out, width);
}
