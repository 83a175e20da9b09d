// The arithmetic, which is the same in every version.
#pragma once
#include "labkit.cuh"

// One vector of c = a x b. Its three components lie `inner` elements apart, from `start` on.
__device__ inline void cross_one(const T* a, const T* b, T* c, int64_t start, int64_t inner) {
    int64_t p0 = start, p1 = start + inner, p2 = start + 2 * inner;
    Math a0 = a[p0], a1 = a[p1], a2 = a[p2];
    Math b0 = b[p0], b1 = b[p1], b2 = b[p2];
    c[p0] = a1 * b2 - a2 * b1;
    c[p1] = a2 * b0 - a0 * b2;
    c[p2] = a0 * b1 - a1 * b0;
}

// One component of a x b, given where the other two lie. The CPU loops use it.
inline T component(const T* a, const T* b, int64_t next, int64_t last) {
    return Math(a[next]) * Math(b[last]) - Math(a[last]) * Math(b[next]);
}
