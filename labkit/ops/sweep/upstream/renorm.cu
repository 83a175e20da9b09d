#include "labkit.cuh"

// x has the shape [before, length, after]. Each of its `length` slices is scaled down to max_norm.
extern "C" __global__ void sum_powers(const T* x, T* sums, T p,
                                      int64_t numel, int64_t length, int64_t after) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < numel) atomicAdd(&sums[i / after % length], pow(fabs(x[i]), p));
}

// Turns each slice's sum into the factor for that slice, in place.
extern "C" __global__ void make_factors(T* factors, T p, T max_norm, int64_t bound) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < bound) factors[i] = fmin(T(1), max_norm / pow(factors[i], 1 / p));
}

extern "C" __global__ void scale(const T* x, const T* factors, T* out,
                                 int64_t numel, int64_t length, int64_t after) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < numel) out[i] = x[i] * factors[i / after % length];
}

// The launchers start a thread for each item.
int threads_for(int64_t items) { return items < 256 ? items : 256; }

int grid_for(int64_t items) {
    int64_t needed = (items + threads_for(items) - 1) / threads_for(items);
    return needed < INT_MAX ? needed : INT_MAX;
}

void launch_sum_powers(const T* x, T* sums, T p, int64_t numel, int64_t length, int64_t after) {
    if (numel == 0) return;
    sum_powers<<<grid_for(numel), threads_for(numel)>>>(x, sums, p, numel, length, after);
}

void launch_make_factors(T* factors, T p, T max_norm, int64_t numel, int64_t length) {
    if (numel == 0) return;
    int64_t bound = length;
    make_factors<<<grid_for(length), threads_for(length)>>>(factors, p, max_norm, bound);
}

void launch_scale(const T* x, const T* factors, T* out,
                  int64_t numel, int64_t length, int64_t after) {
    if (numel == 0) return;
    scale<<<grid_for(numel), threads_for(numel)>>>(x, factors, out, numel, length, after);
}
