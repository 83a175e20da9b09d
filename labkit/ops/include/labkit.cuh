// What every op's source shares: the element type, the loop macro and the launchers' helpers.
#pragma once

// T is a tensor's element type, chosen with -DDTYPE_<name>. Math is the type to compute in.
#if defined(DTYPE_float16)
#include <cuda_fp16.h>
using T = __half;
using Math = float;
#elif defined(DTYPE_bfloat16)
#include <cuda_bf16.h>
using T = __nv_bfloat16;
using Math = float;
#elif defined(DTYPE_float64)
using T = double;
using Math = double;
#elif defined(DTYPE_int32)
using T = int;
using Math = int;
#elif defined(DTYPE_int64)
using T = long long;
using Math = long long;
#elif defined(DTYPE_bool)
using T = bool;
using Math = int;
#else
using T = float;
using Math = float;
#endif

using int64_t = long long;
#ifndef INT_MAX
#define INT_MAX 2147483647
#endif

// A grid-stride loop that behaves as Paddle's does. It counts in a hidden 64-bit variable, and that is
// what it tests against n. The index you see is a copy of it, converted to Index on every trip.
#define GRID_LOOP(Index, i, n)                                                    \
    if (int64_t counter = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; true)   \
        for (Index i = counter; counter < (n); i = counter += int64_t(blockDim.x) * gridDim.x)

// A launcher is host code. It is written as a one-thread kernel, called plan, so that the simulator can
// follow it too. It takes the true sizes, and hands its results on through Out parameters.
using Out = int64_t&;
enum { USE_INT, USE_INT64 };  // for an Out called variant: the kernel's template argument

// Stands for a framework's argument check, which would throw. The message is a printf format.
#define REQUIRE(condition, ...)              \
    if (!(condition)) {                      \
        printf("refused: " __VA_ARGS__);     \
        return;                              \
    }

// Enough blocks for each thread to have per_thread of n items, up to the limit on a grid.
// Paddle's helper also shrinks the block for small n; at the sizes that overflow it uses 512 as well.
__device__ inline void launch_1d(int64_t n, Out blocks, Out threads, int per_thread = 1) {
    REQUIRE(n >= 0, "the launch helper was asked for %lld items", n);
    int64_t needed = ((n + per_thread - 1) / per_thread + 511) / 512;
    threads = 512;
    blocks = needed < INT_MAX ? needed : INT_MAX;
}
