#include "labkit.cuh"

// x has the shape [before, length, after]. Each of its `length` slices is scaled down to max_norm.
extern "C" __global__ void sum_powers(const T* x, T* sums, T p,
                                      int64_t numel, int64_t length, int64_t after) {
    GRID_LOOP(int64_t, i, numel) atomicAdd(&sums[i / after % length], pow(fabs(x[i]), p));
}

// Turns each slice's sum into the factor for that slice, in place.
extern "C" __global__ void make_factors(T* factors, T p, T max_norm, int64_t bound) {
    GRID_LOOP(int64_t, i, bound) factors[i] = fmin(T(1), max_norm / pow(factors[i], 1 / p));
}

extern "C" __global__ void scale(const T* x, const T* factors, T* out,
                                 int64_t numel, int64_t length, int64_t after) {
    GRID_LOOP(int64_t, i, numel) out[i] = x[i] * factors[i / after % length];
}

// Launches a thread for each item.
extern "C" __global__ void plan(int64_t items, int64_t numel, int64_t length,
                                Out blocks, Out threads, Out bound) {
    if (numel == 0) return;
    threads = items < 256 ? items : 256;
    int64_t needed = (items + threads - 1) / threads;
    blocks = needed < INT_MAX ? needed : INT_MAX;
    bound = length;  // for make_factors
}
