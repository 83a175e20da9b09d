// Sets up libc++, whose headers come with clang, so that it needs no compiled part.
#pragma once

#define _LIBCPP_ABI_VERSION 1
#define _LIBCPP_ABI_NAMESPACE __1
#define _LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS
#define _LIBCPP_DISABLE_DEPRECATION_WARNINGS
#define _LIBCPP_NO_ABI_TAG
#define _LIBCPP_PSTL_BACKEND_SERIAL
#define _LIBCPP_REMOVE_TRANSITIVE_INCLUDES
// An index past the end of a container is undefined, so the run must not go on with a value from there.
#define _LIBCPP_HARDENING_MODE _LIBCPP_HARDENING_MODE_EXTENSIVE
#define _LIBCPP_ASSERTION_SEMANTIC_DEFAULT _LIBCPP_ASSERTION_SEMANTIC_ENFORCE
#ifdef __CUDA_ARCH__
#define _LIBCPP_VERBOSE_ABORT(...) __assertfail("a precondition of the C++ library", "", 0, "", 1)
#else
#define _LIBCPP_VERBOSE_ABORT(...)                                                                          \
    wrapcheck_cannot("a call that the C++ library refuses, such as an index out of range")
#endif

// These parts of libc++ expect a whole C library. c.h and the lines below take their place.
#define _LIBCPP___MBSTATE_T_H
#define _LIBCPP_MATH_H
#define _LIBCPP_CMATH
#define _LIBCPP_STDLIB_H
#define _LIBCPP_STRING_H
#define _LIBCPP_CERRNO
#include <__config>

#include "c.h"

_LIBCPP_BEGIN_NAMESPACE_STD
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::fma, ::floor, ::ceil, ::trunc, ::round, ::rint, ::nearbyint;
using ::lround, ::llround, ::lrint, ::llrint, ::ldexp, ::modf, ::remainder, ::nextafter, ::copysign, ::hypot;
using ::sqrt, ::cbrt, ::pow, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::erf, ::erfc;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::lgamma, ::tgamma, ::isnan, ::isinf, ::isfinite, ::signbit;
using ::fabsf, ::floorf, ::ceilf, ::roundf, ::sqrtf, ::powf, ::expf, ::logf, ::log2f, ::fminf, ::fmaxf;
_LIBCPP_END_NAMESPACE_STD

// A string's functions, and `sort` of plain numbers, are instantiated here and not in a compiled library.
#include <__string/extern_template_lists.h>
#undef _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST
#define _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST(declare, character)

#include <__algorithm/comp.h>
#define __FOR_SORTED_TYPES(action)                                                                          \
    action(short) action(unsigned short) action(int) action(unsigned) action(long) action(unsigned long)    \
    action(long long) action(unsigned long long) action(float) action(double)
#define __SORT(_T) template <> inline void __sort<__less<_T>&, _T*>(_T* first, _T* last, __less<_T>&)
#define __DECLARE_SORT(_T) __SORT(_T);
#define __DEFINE_SORT(_T)                                                                                   \
    __SORT(_T) { __less<> less; __insertion_sort<_ClassicAlgPolicy, __less<>&>(first, last, less); }
_LIBCPP_BEGIN_NAMESPACE_STD
template <class _Compare, class _Iterator> void __sort(_Iterator, _Iterator, _Compare);
__FOR_SORTED_TYPES(__DECLARE_SORT)
_LIBCPP_END_NAMESPACE_STD

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

// Host memory is never given out twice, so there is nothing to free.
#define __NEW(name)                                                                                         \
    inline void* operator name(size_t n) { return malloc(n); }                                              \
    inline void* operator name(size_t n, std::align_val_t) { return malloc(n); }
#define __DELETE(name, ...) inline void operator name(void*, ##__VA_ARGS__) noexcept {}
#define __DELETES(name)                                                                                     \
    __DELETE(name) __DELETE(name, size_t) __DELETE(name, std::align_val_t)                                  \
    __DELETE(name, size_t, std::align_val_t)
__NEW(new) __NEW(new[]) __DELETES(delete) __DELETES(delete[])

_LIBCPP_BEGIN_NAMESPACE_STD
__FOR_SORTED_TYPES(__DEFINE_SORT)
inline __shared_count::~__shared_count() {}
inline __shared_weak_count::~__shared_weak_count() {}
inline void __shared_weak_count::__release_weak() noexcept {}

// `int64_t` is one of these two types on Linux and the other on Windows, and a source may expect either.
#if __SIZEOF_LONG__ == 8
#define __SAME_WIDTH(_A, _B)                                                                                \
    template <class _T, class _U, enable_if_t<is_same_v<_T, _A> && is_same_v<_U, _B>, int> = 0>             \
    constexpr _A min(const _T& a, const _U& b) { return min<_A>(a, b); }                                    \
    template <class _T, class _U, enable_if_t<is_same_v<_T, _A> && is_same_v<_U, _B>, int> = 0>             \
    constexpr _A max(const _T& a, const _U& b) { return max<_A>(a, b); }
__SAME_WIDTH(long, long long) __SAME_WIDTH(long long, long)
__SAME_WIDTH(unsigned long, unsigned long long) __SAME_WIDTH(unsigned long long, unsigned long)
#endif
_LIBCPP_END_NAMESPACE_STD

#include "messages.h"

namespace cuda {
namespace std = ::std;
}
