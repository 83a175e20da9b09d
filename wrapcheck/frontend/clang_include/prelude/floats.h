// The math library. `libm` is the simulator's own instruction, which gives the nearest value.

// A function that is one instruction. `out` and `in` are the kinds of register that it uses.
#define __UNARY(_R, name, _T, opcode, out, in)                                                      \
    __BUILTIN _R name(_T __a) {                                                                     \
        _R __r;                                                                                     \
        asm(opcode " %0, %1;" : "=" out(__r) : in(__a));                                            \
        return __r;                                                                                 \
    }
#define __BINARY(_R, name, _T, opcode, out, in)                                                     \
    __BUILTIN _R name(_T __a, _T __b) {                                                             \
        _R __r;                                                                                     \
        asm(opcode " %0, %1, %2;" : "=" out(__r) : in(__a), in(__b));                               \
        return __r;                                                                                 \
    }
#define __TERNARY(_T, name, opcode, in)                                                             \
    __BUILTIN _T name(_T __a, _T __b, _T __c) {                                                     \
        _T __r;                                                                                     \
        asm(opcode " %0, %1, %2, %3;" : "=" in(__r) : in(__a), in(__b), in(__c));                   \
        return __r;                                                                                 \
    }

// Each has a name for float, an overload for float, and one for double, which integers go to.
#define __MATH1(name, single, twice)                                                                \
    __UNARY(float, name##f, float, single, "f", "f") __UNARY(float, name, float, single, "f", "f")  \
    __UNARY(double, name, double, twice, "d", "d")                                                  \
    template <class _T, __if_integer<_T> = 0> __BUILTIN double name(_T __a) { return name(double(__a)); }
#define __MATH2(name, single, twice)                                                                \
    __BINARY(float, name##f, float, single, "f", "f") __BINARY(float, name, float, single, "f", "f") \
    __BINARY(double, name, double, twice, "d", "d")                                                 \
    template <class _T, class _U, __if_numbers<_T, _U> = 0>                                         \
    __BUILTIN double name(_T __a, _U __b) { return name(double(__a), double(__b)); }
#define __LIBM1(name) __MATH1(name, "libm." #name ".f32", "libm." #name ".f64")
#define __LIBM2(name) __MATH2(name, "libm." #name ".f32", "libm." #name ".f64")
#define __TO_WHOLE(name, mode) __MATH1(name, "cvt." mode ".ftz.f32.f32", "cvt." mode ".f64.f64")

template <bool> struct __only_if {};
template <> struct __only_if<true> { using type = int; };
template <class _T> using __if_integer = typename __only_if<__is_integral(_T)>::type;
template <class _T, class _U>
using __if_numbers = typename __only_if<__is_arithmetic(_T) && __is_arithmetic(_U)>::type;

__LIBM1(exp) __LIBM1(exp2) __LIBM1(exp10) __LIBM1(expm1) __LIBM1(log) __LIBM1(log2) __LIBM1(log10)
__LIBM1(log1p) __LIBM1(sin) __LIBM1(cos) __LIBM1(tan) __LIBM1(asin) __LIBM1(acos) __LIBM1(atan)
__LIBM1(sinh) __LIBM1(cosh) __LIBM1(tanh) __LIBM1(asinh) __LIBM1(acosh) __LIBM1(atanh) __LIBM1(sinpi)
__LIBM1(cospi) __LIBM1(cbrt) __LIBM1(rsqrt) __LIBM1(erf) __LIBM1(erfc) __LIBM1(normcdf) __LIBM1(lgamma)
__LIBM1(tgamma) __LIBM1(round)
__LIBM2(pow) __LIBM2(atan2) __LIBM2(hypot) __LIBM2(fmod) __LIBM2(remainder) __LIBM2(fdim)
__LIBM2(nextafter) __LIBM2(copysign)
__TO_WHOLE(floor, "rmi") __TO_WHOLE(ceil, "rpi") __TO_WHOLE(trunc, "rzi") __TO_WHOLE(rint, "rni")
__TO_WHOLE(nearbyint, "rni")
__MATH1(fabs, "abs.ftz.f32", "abs.f64") __MATH1(sqrt, "sqrt.rn.ftz.f32", "sqrt.rn.f64")
__MATH2(fmin, "min.ftz.f32", "min.f64") __MATH2(fmax, "max.ftz.f32", "max.f64")
__TERNARY(float, fmaf, "fma.rn.ftz.f32", "f") __TERNARY(float, fma, "fma.rn.ftz.f32", "f")
__TERNARY(double, fma, "fma.rn.f64", "d")

#define __DERIVED(_T, f)                                                                            \
    __BUILTIN long lround##f(_T __a) { return round(__a); }                                         \
    __BUILTIN long long llround##f(_T __a) { return round(__a); }                                   \
    __BUILTIN long lrint##f(_T __a) { return rint(__a); }                                           \
    __BUILTIN long long llrint##f(_T __a) { return rint(__a); }                                     \
    __BUILTIN _T ldexp##f(_T __a, int __n) { return __a * exp2(double(__n)); }                      \
    __BUILTIN _T scalbn##f(_T __a, int __n) { return ldexp##f(__a, __n); }                          \
    __BUILTIN _T modf##f(_T __a, _T* whole) { return __a - (*whole = trunc(__a)); }                 \
    __BUILTIN void sincos##f(_T __a, _T* sine, _T* cosine) { *sine = sin(__a), *cosine = cos(__a); }
__DERIVED(float, f) __DERIVED(float, ) __DERIVED(double, )

#define __OVERLOADS(_T)                                                                             \
    __BUILTIN bool isnan(_T __a) { return __a != __a; }                                             \
    __BUILTIN bool isinf(_T __a) { return fabs(__a) == _T(__builtin_inf()); }                       \
    __BUILTIN bool isfinite(_T __a) { return fabs(__a) < _T(__builtin_inf()); }                     \
    __BUILTIN bool signbit(_T __a) { return copysign(_T(1), __a) < 0; }                             \
    __BUILTIN _T abs(_T __a) { return fabs(__a); }                                                  \
    __BUILTIN _T pow(_T __a, int __n) { return pow(__a, _T(__n)); }
__OVERLOADS(float) __OVERLOADS(double)

// The fast intrinsics are as accurate as the rest.
#define __FAST(name) __BUILTIN float __##name(float __a) { return name(__a); }
__FAST(expf) __FAST(exp10f) __FAST(logf) __FAST(log2f) __FAST(log10f) __FAST(sinf) __FAST(cosf) __FAST(tanf)
__FAST(tanhf)
__BUILTIN float __powf(float __a, float __b) { return powf(__a, __b); }
__BUILTIN void __sincosf(float __a, float* sine, float* cosine) { sincosf(__a, sine, cosine); }
__BUILTIN float __frsqrt_rn(float __a) { return rsqrtf(__a); }
__BUILTIN float fdividef(float __a, float __b) { return __a / __b; }
__BINARY(float, __fdividef, float, "div.approx.ftz.f32", "f", "f")
__UNARY(float, __saturatef, float, "cvt.ftz.sat.f32.f32", "f", "f")

// Arithmetic and conversions that name their rounding: `mode` as CUDA spells it, and `ptx` as PTX does.
#define __ROUNDED(_T, f, type, in, mode, ptx)                                                       \
    __BINARY(_T, __##f##add_##mode, _T, "add." ptx type, in, in)                                    \
    __BINARY(_T, __##f##sub_##mode, _T, "sub." ptx type, in, in)                                    \
    __BINARY(_T, __##f##mul_##mode, _T, "mul." ptx type, in, in)                                    \
    __BINARY(_T, __##f##div_##mode, _T, "div." ptx type, in, in)                                    \
    __UNARY(_T, __##f##rcp_##mode, _T, "rcp." ptx type, in, in)                                     \
    __UNARY(_T, __##f##sqrt_##mode, _T, "sqrt." ptx type, in, in)
#define __CONVERTED(name, _T, type, in, mode, ptx)                                                  \
    __UNARY(_T, __float2##name##_##mode, float, "cvt." ptx "i.ftz." type ".f32", in, "f")           \
    __UNARY(_T, __double2##name##_##mode, double, "cvt." ptx "i." type ".f64", in, "d")             \
    __UNARY(float, __##name##2float_##mode, _T, "cvt." ptx ".f32." type, "f", in)                   \
    __UNARY(double, __##name##2double_##mode, _T, "cvt." ptx ".f64." type, "d", in)
#define __ROUNDING(mode, ptx)                                                                       \
    __ROUNDED(float, f, ".ftz.f32", "f", mode, ptx) __ROUNDED(double, d, ".f64", "d", mode, ptx)    \
    __TERNARY(float, __fmaf_##mode, "fma." ptx ".ftz.f32", "f")                                     \
    __TERNARY(double, __fma_##mode, "fma." ptx ".f64", "d")                                         \
    __UNARY(float, __double2float_##mode, double, "cvt." ptx ".ftz.f32.f64", "f", "d")              \
    __CONVERTED(int, int, "s32", "r", mode, ptx) __CONVERTED(uint, unsigned, "u32", "r", mode, ptx) \
    __CONVERTED(ll, long long, "s64", "l", mode, ptx)                                               \
    __CONVERTED(ull, unsigned long long, "u64", "l", mode, ptx)
__ROUNDING(rn, "rn") __ROUNDING(rz, "rz") __ROUNDING(rd, "rm") __ROUNDING(ru, "rp")

__UNARY(int, __float_as_int, float, "mov.b32", "r", "f")
__UNARY(unsigned, __float_as_uint, float, "mov.b32", "r", "f")
__UNARY(float, __int_as_float, int, "mov.b32", "f", "r")
__UNARY(float, __uint_as_float, unsigned, "mov.b32", "f", "r")
__UNARY(long long, __double_as_longlong, double, "mov.b64", "l", "d")
__UNARY(double, __longlong_as_double, long long, "mov.b64", "d", "l")
