// The part of the C library that libc++ and launchers need. The math functions are in prelude/floats.h.
#pragma once

#include <float.h>
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define EOF (-1)
#define RAND_MAX INT_MAX
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF INFINITY
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_LOG2E 1.44269504088896340736
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

typedef unsigned uint;
typedef unsigned short ushort;
typedef ptrdiff_t ssize_t;
typedef long long time_t;
typedef struct __file FILE;
typedef struct { int state; } mbstate_t;
typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t;
typedef struct { long long quot, rem; } lldiv_t;

#undef memcpy
#undef memset
__BUILTIN void* memcpy(void* to, const void* from, size_t n) { return __builtin_memcpy(to, from, n); }
__BUILTIN void* memmove(void* to, const void* from, size_t n) { return __builtin_memmove(to, from, n); }
__BUILTIN void* memset(void* to, int byte, size_t n) { return __builtin_memset(to, byte, n); }

extern "C" {
int printf(const char*, ...);
void* malloc(size_t);
inline void free(void*) {}
size_t strlen(const char*);
int memcmp(const void*, const void*, size_t);
inline int strcmp(const char* a, const char* b) {
    size_t m = strlen(a), n = strlen(b);
    return memcmp(a, b, (m < n ? m : n) + 1);
}
[[noreturn]] void __assertfail(const char*, const char*, unsigned, const char*, size_t);

// A launcher that calls one of these is inconclusive.
char* getenv(const char*);
int atoi(const char*), rand(), remove(const char*), snprintf(char*, size_t, const char*, ...);
ldiv_t ldiv(long, long);
lldiv_t lldiv(long long, long long);
}

#define fprintf(stream, ...) printf(__VA_ARGS__)
#define fflush(stream) 0
[[noreturn]] __BUILTIN void exit(int) { wrapcheck_stop("the program exits"); }
[[noreturn]] __BUILTIN void abort() { exit(1); }
