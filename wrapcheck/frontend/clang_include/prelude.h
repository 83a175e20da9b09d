// What NVRTC declares without an include, for clang. Only the simulator runs the result.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1  // so that a source takes the same branches under both compilers
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __grid_constant__
#define __forceinline__ inline  // a call keeps its own variables in the stepper
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define NULL __null

// Our own functions leave no trace: their code belongs to the line that calls them.
#ifndef __BUILTIN
#define __BUILTIN __device__ inline __attribute__((always_inline, nodebug))
#endif

#include "prelude/vectors.h"

#include "prelude/atomics.h"
#include "prelude/floats.h"
#include "prelude/integers.h"
#include "prelude/threads.h"

extern "C" {
__device__ int printf(const char*, ...);
__device__ void* malloc(__SIZE_TYPE__);
__device__ void free(void*);
__device__ void __assertfail(const char*, const char*, unsigned, const char*, __SIZE_TYPE__);
}

#ifdef NDEBUG
#define assert(claim) ((void)0)
#else
#define assert(claim) ((claim) ? (void)0 : __assertfail(#claim, __FILE__, __LINE__, "", 1))
#endif

#define memcpy __builtin_memcpy
#define memset __builtin_memset
__BUILTIN void __trap() { asm volatile("trap;"); }
__device__ inline __attribute__((always_inline, nodebug)) void* operator new(__SIZE_TYPE__, void* place) {
    return place;
}

// The simulator has no cache, so a hint for one changes nothing.
#define __LOAD(name) template <class _T> __BUILTIN _T name(const _T* from) { return *from; }
#define __STORE(name) template <class _T, class _V> __BUILTIN void name(_T* to, _V value) { *to = value; }
__LOAD(__ldg) __LOAD(__ldca) __LOAD(__ldcg) __LOAD(__ldcs) __LOAD(__ldlu) __LOAD(__ldcv)
__STORE(__stwb) __STORE(__stcg) __STORE(__stcs) __STORE(__stwt)

// For inline assembly that names shared memory.
__BUILTIN __SIZE_TYPE__ __cvta_generic_to_shared(const void* pointer) {
    __SIZE_TYPE__ address;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return address;
}

// What clang needs for kernel<<<grid, block, shared, stream>>>(...).
typedef struct CUstream_st* cudaStream_t;
extern "C" __host__ __device__ int cudaConfigureCall(dim3, dim3, __SIZE_TYPE__ = 0, cudaStream_t = 0);
