// A 16-bit float, __ONE, and a pair of them, __TWO. It is included once for half and once for bfloat16.
// __TYPE is the type in PTX, and __NAMED puts its name into a function's.

#define __FROM(_T, type, in) \
    __BUILTIN __ONE(_T __a) { asm("cvt.rn." __TYPE "." type " %0, %1;" : "=h"(__bits) : in(__a)); }
struct __ONE {
    unsigned short __bits;
    __ONE() = default;
    __FROM(float, "f32", "f") __FROM(double, "f64", "d") __FROM(int, "s32", "r") __FROM(unsigned, "u32", "r")
    __FROM(long long, "s64", "l") __FROM(unsigned long long, "u64", "l")
    __BUILTIN __ONE(long __a) : __ONE((long long)__a) {}
    __BUILTIN __ONE(unsigned long __a) : __ONE((unsigned long long)__a) {}
    __BUILTIN operator float() const {
        float __r;
        asm("cvt.f32." __TYPE " %0, %1;" : "=f"(__r) : "h"(__bits));
        return __r;
    }
};

struct __align__(4) __TWO {
    __ONE x, y;
    __TWO() = default;
    __BUILTIN __TWO(__ONE x, __ONE y) : x(x), y(y) {}
};

// Conversions.
__BUILTIN float __NAMED(__, 2float)(__ONE __a) { return __a; }
__BUILTIN __ONE __NAMED(__float2, )(float __a) { return __a; }
__BUILTIN __ONE __NAMED(__double2, )(double __a) { return __a; }
__BUILTIN __ONE __NAMED(__ushort_as_, )(unsigned short __a) { return __builtin_bit_cast(__ONE, __a); }
__BUILTIN __ONE __NAMED(__short_as_, )(short __a) { return __builtin_bit_cast(__ONE, __a); }
__BUILTIN unsigned short __NAMED(__, _as_ushort)(__ONE __a) { return __a.__bits; }
__BUILTIN short __NAMED(__, _as_short)(__ONE __a) { return __a.__bits; }
#define __NARROWED(name, _T, opcode, in)                                                            \
    __BUILTIN __ONE name(_T __a) {                                                                  \
        __ONE __r;                                                                                  \
        asm(opcode " %0, %1;" : "=h"(__r.__bits) : in(__a));                                        \
        return __r;                                                                                 \
    }
#define __WITH_INTEGER(name, _T, type, in, mode, ptx)                                               \
    __NARROWED(__NAMED(__##name##2, _##mode), _T, "cvt." ptx "." __TYPE "." type, in)               \
    __BUILTIN _T __NAMED(__, 2##name##_##mode)(__ONE __a) { return __float2##name##_##mode(__a); }
#define __WITH_ROUNDING(mode, ptx)                                                                  \
    __NARROWED(__NAMED(__float2, _##mode), float, "cvt." ptx "." __TYPE ".f32", "f")                \
    __WITH_INTEGER(int, int, "s32", "r", mode, ptx) __WITH_INTEGER(uint, unsigned, "u32", "r", mode, ptx) \
    __WITH_INTEGER(ll, long long, "s64", "l", mode, ptx)                                            \
    __WITH_INTEGER(ull, unsigned long long, "u64", "l", mode, ptx)                                  \
    __NARROWED(__NAMED(__short2, _##mode), short, "cvt." ptx "." __TYPE ".s16", "h")                \
    __NARROWED(__NAMED(__ushort2, _##mode), unsigned short, "cvt." ptx "." __TYPE ".u16", "h")
__WITH_ROUNDING(rn, "rn") __WITH_ROUNDING(rz, "rz") __WITH_ROUNDING(rd, "rm") __WITH_ROUNDING(ru, "rp")

// Pairs.
__BUILTIN __TWO __NAMED(make_, 2)(__ONE low, __ONE high) { return {low, high}; }
__BUILTIN __TWO __NAMED(__float2, 2_rn)(float both) { return {both, both}; }
__BUILTIN __TWO __NAMED(__floats2, 2_rn)(float low, float high) { return {low, high}; }
__BUILTIN __TWO __NAMED(__float22, 2_rn)(float2 __a) { return {__a.x, __a.y}; }
__BUILTIN float2 __NAMED(__, 22float2)(__TWO __a) { return {__a.x, __a.y}; }
__BUILTIN __ONE __NAMED(__low2, )(__TWO __a) { return __a.x; }
__BUILTIN __ONE __NAMED(__high2, )(__TWO __a) { return __a.y; }
__BUILTIN __TWO __NAMED(__low2, 2)(__TWO __a) { return {__a.x, __a.x}; }
__BUILTIN __TWO __NAMED(__high2, 2)(__TWO __a) { return {__a.y, __a.y}; }
__BUILTIN __TWO __NAMED(__lows2, 2)(__TWO __a, __TWO __b) { return {__a.x, __b.x}; }
__BUILTIN __TWO __NAMED(__highs2, 2)(__TWO __a, __TWO __b) { return {__a.y, __b.y}; }
__BUILTIN float __low2float(__TWO __a) { return __a.x; }
__BUILTIN float __high2float(__TWO __a) { return __a.y; }
__BUILTIN __TWO __lowhigh2highlow(__TWO __a) { return {__a.y, __a.x}; }

// Arithmetic goes through float, which is wide enough that rounding twice does no harm.
#define __OF_ONE(one, two, function)                                                                \
    __BUILTIN __ONE one(__ONE __a) { return function(float(__a)); }                                 \
    __BUILTIN __TWO two(__TWO __a) { return {one(__a.x), one(__a.y)}; }
#define __OF_TWO(one, two, result)                                                                  \
    __BUILTIN __ONE one(__ONE __x, __ONE __y) { float __a = __x, __b = __y; return result; }        \
    __BUILTIN __TWO two(__TWO __a, __TWO __b) { return {one(__a.x, __b.x), one(__a.y, __b.y)}; }
#define __ARITHMETIC(one, two, sign)                                                                \
    __OF_TWO(one, two, __a sign __b) __OF_TWO(one##_rn, two##_rn, __a sign __b)                     \
    __OF_TWO(one##_sat, two##_sat, __saturatef(__a sign __b))                                       \
    __OF_TWO(operator sign, operator sign, __a sign __b)                                            \
    __BUILTIN __ONE& operator sign##=(__ONE& __a, __ONE __b) { return __a = __a sign __b; }         \
    __BUILTIN __TWO& operator sign##=(__TWO& __a, __TWO __b) { return __a = __a sign __b; }
__ARITHMETIC(__hadd, __hadd2, +) __ARITHMETIC(__hsub, __hsub2, -)
__ARITHMETIC(__hmul, __hmul2, *) __ARITHMETIC(__hdiv, __h2div, /)
__OF_TWO(__hmin, __hmin2, fminf(__a, __b)) __OF_TWO(__hmax, __hmax2, fmaxf(__a, __b))
__OF_ONE(operator-, operator-, -) __OF_ONE(operator+, operator+, +)
__OF_ONE(__hneg, __hneg2, -) __OF_ONE(__habs, __habs2, fabsf) __OF_ONE(hrcp, h2rcp, 1 /)
#define __OF_FLOAT(name) __OF_ONE(h##name, h2##name, name##f)
__OF_FLOAT(exp) __OF_FLOAT(exp2) __OF_FLOAT(exp10) __OF_FLOAT(log) __OF_FLOAT(log2) __OF_FLOAT(log10)
__OF_FLOAT(sin) __OF_FLOAT(cos) __OF_FLOAT(tanh) __OF_FLOAT(sqrt) __OF_FLOAT(rsqrt)
__OF_FLOAT(floor) __OF_FLOAT(ceil) __OF_FLOAT(trunc) __OF_FLOAT(rint)

__BUILTIN __ONE __hfma(__ONE __a, __ONE __b, __ONE __c) {
    asm("fma.rn." __TYPE " %0, %0, %1, %2;" : "+h"(__a.__bits) : "h"(__b.__bits), "h"(__c.__bits));
    return __a;
}
__BUILTIN __TWO __hfma2(__TWO __a, __TWO __b, __TWO __c) {
    return {__hfma(__a.x, __b.x, __c.x), __hfma(__a.y, __b.y, __c.y)};
}

// Comparisons.
#define __COMPARISON(name, sign)                                                                    \
    __BUILTIN bool operator sign(__ONE __a, __ONE __b) { return float(__a) sign float(__b); }       \
    __BUILTIN bool operator sign(__TWO __a, __TWO __b) { return __a.x sign __b.x && __a.y sign __b.y; } \
    __BUILTIN bool __h##name(__ONE __a, __ONE __b) { return __a sign __b; }                         \
    __BUILTIN bool __hb##name##2(__TWO __a, __TWO __b) { return __a sign __b; }                     \
    __BUILTIN __TWO __h##name##2(__TWO __a, __TWO __b) { return {__a.x sign __b.x, __a.y sign __b.y}; }
__COMPARISON(eq, ==) __COMPARISON(neu, !=) __COMPARISON(lt, <) __COMPARISON(le, <=)
__COMPARISON(gt, >) __COMPARISON(ge, >=)
__BUILTIN bool __hne(__ONE __a, __ONE __b) { return __a < __b || __a > __b; }
__BUILTIN bool __hisnan(__ONE __a) { return __a != __a; }
__BUILTIN int __hisinf(__ONE __a) { return !isinf(float(__a)) ? 0 : float(__a) < 0 ? -1 : 1; }

// Between threads.
#define __SHUFFLED(name)                                                                            \
    __BUILTIN __ONE name(unsigned mask, __ONE __a, int lane, int width = 32) {                      \
        return name(mask, float(__a), lane, width);                                                 \
    }                                                                                               \
    __BUILTIN __TWO name(unsigned mask, __TWO __a, int lane, int width = 32) {                      \
        return {name(mask, __a.x, lane, width), name(mask, __a.y, lane, width)};                    \
    }
__SHUFFLED(__shfl_sync) __SHUFFLED(__shfl_up_sync) __SHUFFLED(__shfl_down_sync) __SHUFFLED(__shfl_xor_sync)

__BUILTIN __ONE atomicAdd(__ONE* address, __ONE __a) {
    asm volatile("atom.add.noftz." __TYPE " %0, [%1], %0;" : "+h"(__a.__bits) : "l"(address) : "memory");
    return __a;
}
__BUILTIN __TWO atomicAdd(__TWO* address, __TWO __a) {
    unsigned both = __builtin_bit_cast(unsigned, __a);
    asm volatile("atom.add.noftz." __TYPE "x2 %0, [%1], %0;" : "+r"(both) : "l"(address) : "memory");
    return __builtin_bit_cast(__TWO, both);
}

#undef __ONE
#undef __TWO
#undef __TYPE
#undef __NAMED
