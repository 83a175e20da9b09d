// min, max and abs, and the integer intrinsics.

// Only CUDA's own pairs of types: min(int, long long) is ambiguous under NVRTC too.
#define __MIXED(_R, _T)                                                                             \
    __BUILTIN _R min(_R __a, _T __b) { return min(__a, (_R)__b); }                                  \
    __BUILTIN _R min(_T __a, _R __b) { return min((_R)__a, __b); }                                  \
    __BUILTIN _R max(_R __a, _T __b) { return max(__a, (_R)__b); }                                  \
    __BUILTIN _R max(_T __a, _R __b) { return max((_R)__a, __b); }
#define __EXTREMES(_T, prefix, type, in) \
    __BINARY(_T, prefix##min, _T, "min." type, in, in) __BINARY(_T, prefix##max, _T, "max." type, in, in)
#define __BOTH_SIGNS(_T, bits, in)                                                                  \
    __EXTREMES(_T, , "s" bits, in) __EXTREMES(unsigned _T, , "u" bits, in) __MIXED(unsigned _T, _T) \
    __UNARY(_T, abs, _T, "abs.s" bits, in, in)

__BOTH_SIGNS(int, "32", "r") __BOTH_SIGNS(long long, "64", "l")
#if __SIZEOF_LONG__ == 8
__BOTH_SIGNS(long, "64", "l")
#else
__BOTH_SIGNS(long, "32", "r")
#endif
__EXTREMES(float, , "ftz.f32", "f") __EXTREMES(double, , "f64", "d") __MIXED(double, float)
__EXTREMES(unsigned, u, "u32", "r") __EXTREMES(long long, ll, "s64", "l")
__EXTREMES(unsigned long long, ull, "u64", "l")
__BUILTIN long labs(long __a) { return abs(__a); }
__BUILTIN long long llabs(long long __a) { return abs(__a); }

__UNARY(int, __popc, unsigned, "popc.b32", "r", "r")
__UNARY(int, __popcll, unsigned long long, "popc.b64", "r", "l")
__UNARY(int, __clz, int, "clz.b32", "r", "r")
__UNARY(int, __clzll, long long, "clz.b64", "r", "l")
__UNARY(unsigned, __brev, unsigned, "brev.b32", "r", "r")
__UNARY(unsigned long long, __brevll, unsigned long long, "brev.b64", "l", "l")
__BUILTIN int __ffs(int __a) { return __a ? __clz(__brev(__a)) + 1 : 0; }
__BUILTIN int __ffsll(long long __a) { return __a ? __clzll(__brevll(__a)) + 1 : 0; }

__BINARY(int, __mul24, int, "mul24.lo.s32", "r", "r")
__BINARY(unsigned, __umul24, unsigned, "mul24.lo.u32", "r", "r")
__BINARY(int, __mulhi, int, "mul.hi.s32", "r", "r")
__BINARY(unsigned, __umulhi, unsigned, "mul.hi.u32", "r", "r")
__BINARY(long long, __mul64hi, long long, "mul.hi.s64", "l", "l")
__BINARY(unsigned long long, __umul64hi, unsigned long long, "mul.hi.u64", "l", "l")

__TERNARY(int, __sad, "sad.s32", "r") __TERNARY(unsigned, __usad, "sad.u32", "r")
__TERNARY(int, __dp4a, "dp4a.s32.s32", "r") __TERNARY(unsigned, __dp4a, "dp4a.u32.u32", "r")
__TERNARY(unsigned, __funnelshift_l, "shf.l.wrap.b32", "r")
__TERNARY(unsigned, __funnelshift_r, "shf.r.wrap.b32", "r")
__TERNARY(unsigned, __funnelshift_lc, "shf.l.clamp.b32", "r")
__TERNARY(unsigned, __funnelshift_rc, "shf.r.clamp.b32", "r")
__TERNARY(unsigned, __permute, "prmt.b32", "r")
__BUILTIN unsigned __byte_perm(unsigned __a, unsigned __b, unsigned __c) {
    return __permute(__a, __b, __c & 0x7777);
}
