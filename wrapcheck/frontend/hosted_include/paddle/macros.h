// Paddle's checks, its logging, and the macros that register kernels.
#pragma once

#define PADDLE_WITH_CUDA
#define PADDLE_CUDA_FP16
#define PADDLE_CUDA_BF16
#define PADDLE_API
#define TEST_API

// A message's parts are not evaluated. The condition's text says what has failed.
#define PADDLE_ENFORCE(condition, ...)                                                                      \
    do { if (!(condition)) __PADDLE_FAILS("the check `" #condition "` fails"); } while (0)
#ifdef __CUDA_ARCH__
#define __PADDLE_FAILS(why) __assertfail(why, __FILE__, __LINE__, "", 1)
#else
#define __PADDLE_FAILS wrapcheck_stop
#endif
#define PADDLE_ENFORCE_EQ(a, b, ...) PADDLE_ENFORCE((a) == (b))
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b))
#define PADDLE_ENFORCE_LT(a, b, ...) PADDLE_ENFORCE((a) < (b))
#define PADDLE_ENFORCE_LE(a, b, ...) PADDLE_ENFORCE((a) <= (b))
#define PADDLE_ENFORCE_GT(a, b, ...) PADDLE_ENFORCE((a) > (b))
#define PADDLE_ENFORCE_GE(a, b, ...) PADDLE_ENFORCE((a) >= (b))
#define PADDLE_ENFORCE_NOT_NULL(pointer, ...) PADDLE_ENFORCE((pointer) != nullptr)
#define PADDLE_ENFORCE_LE_INT_MAX(value, ...) PADDLE_ENFORCE((value) <= INT_MAX)
#define PADDLE_ENFORCE_GPU_SUCCESS(call) ((void)(call))
#define PD_CHECK PADDLE_ENFORCE
#define PADDLE_THROW(...) __PADDLE_FAILS("the launcher raises an error: " #__VA_ARGS__)
#define PD_THROW PADDLE_THROW
#define LIKELY(condition) (condition)
#define UNLIKELY(condition) (condition)

namespace wrapcheck {
struct Log {
    template <class Any> Log operator<<(const Any&) const { return {}; }
};
}
#define VLOG(level) if (true) {} else wrapcheck::Log()
#define VLOG_IS_ON(level) false
#define LOG(severity) __LOG_##severity wrapcheck::Log()
#define __LOG_INFO if (true) {} else
#define __LOG_WARNING if (true) {} else
#define __LOG_ERROR if (true) {} else
#define __LOG_FATAL wrapcheck_stop("the launcher logs a fatal error"),

// A flag's value is not known, so a launcher that reads one is inconclusive.
#define COMMON_DECLARE_bool(name) extern bool FLAGS_##name
#define COMMON_DECLARE_int32(name) extern int32_t FLAGS_##name
#define COMMON_DECLARE_int64(name) extern int64_t FLAGS_##name
#define COMMON_DECLARE_uint64(name) extern uint64_t FLAGS_##name
#define COMMON_DECLARE_double(name) extern double FLAGS_##name
#define COMMON_DECLARE_string(name) extern std::string FLAGS_##name
#define PD_DECLARE_bool COMMON_DECLARE_bool
#define PHI_DECLARE_bool COMMON_DECLARE_bool

// It becomes a template that is never instantiated. A launch file names the instance that it wants.
#define PD_REGISTER_KERNEL(name, backend, layout, ...)                                                      \
    template <class Kernel, class Key>                                                                      \
    void wrapcheck_register_##name##_##backend(Kernel* kernel, const Key& kernel_key)

#define __REQUIRE(condition, what)                                                                          \
    ((condition) ? (void)0 : wrapcheck_cannot("a call that Paddle refuses: " what))
