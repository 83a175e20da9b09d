// What every op's source shares: the element type, the loop macro and the launchers' helpers.
#pragma once

#ifndef __CUDACC_RTC__  // for nvcc: the checker brings these names itself
#include <climits>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#endif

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

// A grid-stride loop that behaves as Paddle's does. It counts in a hidden 64-bit variable, and that is
// what it tests against n. The index you see is a copy of it, converted to Index in each iteration.
#define GRID_LOOP(Index, i, n)                                                    \
    if (int64_t counter = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; true)   \
        for (Index i = counter; counter < (n); i = counter += int64_t(blockDim.x) * gridDim.x)

// A size check in host code, like a framework's argument check. The message is a printf format.
#define REQUIRE(condition, ...)                    \
    if (!(condition)) {                            \
        fprintf(stderr, __VA_ARGS__);              \
        throw std::invalid_argument(#condition);   \
    }

// Enough blocks of 512 threads for each thread to have per_thread of n items, up to the limit on a grid.
// Paddle's helper also shrinks the block for small n; at the sizes that overflow it uses 512 as well.
inline int blocks_for(int64_t n, int per_thread = 1) {
    REQUIRE(n >= 0, "the launch helper was asked for %lld items", (long long)n);
    int64_t needed = ((n + per_thread - 1) / per_thread + 511) / 512;
    return needed < INT_MAX ? needed : INT_MAX;
}
