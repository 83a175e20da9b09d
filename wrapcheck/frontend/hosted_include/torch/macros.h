// PyTorch's checks, and its macros for attributes.
#pragma once

#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 13
#define TORCH_VERSION_PATCH 0

// torch.utils.cpp_extension gives these to the compiler.
#define TORCH_EXTENSION_NAME extension
#define TORCH_API_INCLUDE_EXTENSION_H
#define __CUDA_NO_HALF_OPERATORS__
#define __CUDA_NO_HALF_CONVERSIONS__
#define __CUDA_NO_HALF2_OPERATORS__
#define __CUDA_NO_BFLOAT16_CONVERSIONS__

// A message's parts are not evaluated. The condition's text says what has failed.
// As in PyTorch, TORCH_CHECK needs no semicolon, and AT_ASSERTM may come before an `else`.
#define TORCH_CHECK(condition, ...) if (!(condition)) { wrapcheck_stop("the check `" #condition "` fails"); }
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERTM(condition, ...) do { TORCH_CHECK(condition) } while (false)
#define AT_ASSERT AT_ASSERTM
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))
#define AT_ERROR(...) wrapcheck_stop("the launcher raises an error: " #__VA_ARGS__)
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...) ((void)0)
#define TORCH_WARN(...) ((void)0)
#define TORCH_WARN_ONCE(...) ((void)0)
#define C10_CUDA_CHECK(call) AT_ASSERTM((call) == cudaSuccess)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() ((void)0)
#define CUDA_KERNEL_ASSERT(claim) ((claim) ? (void)0 : __assertfail(#claim, __FILE__, __LINE__, "", 1))

#define TORCH_API
#define C10_EXPORT
#define C10_HOST __host__
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_ALWAYS_INLINE inline
#define C10_UNUSED [[maybe_unused]]
#define C10_RESTRICT __restrict__
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads)

// PyTorch would throw here. That is a mistake in the launch file or in the launcher, and no size check.
#define __REQUIRE(condition, what)                                                                          \
    ((condition) ? (void)0 : wrapcheck_cannot("a call that PyTorch refuses: " what))
