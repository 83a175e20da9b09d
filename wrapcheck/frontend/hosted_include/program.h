// What a whole file may use: CUDA, the C++ library, and the declarations of some other libraries.
#pragma once

#define __NVCC__ 1
#define CUDA_VERSION 13000
#define CUDART_VERSION 13000
#define __BUILTIN __host__ __device__ inline __attribute__((always_inline, nodebug))
#include <prelude.h>
#undef __CUDACC_RTC__
#define __noinline__ noinline

// The calls that have no body here are answered by wrapcheck/interp/runtime.py.
extern "C" {
// A size check has refused the launch.
[[noreturn]] __host__ __device__ void wrapcheck_stop(const char* why);
// The run cannot be followed further. `what` completes "The simulator cannot run ...".
[[noreturn]] __host__ __device__ void wrapcheck_cannot(const char* what);
}

#include "standard/library.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "runtime.h"

#include "entry.h"
#include "others.h"
