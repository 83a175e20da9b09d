// float4 and its kin, with CUDA's alignments; and dim3.
#define __VECTORS(name, _T)                                                                       \
    struct name##1 { _T x; };                                                                     \
    struct __align__(2 * sizeof(_T)) name##2 { _T x, y; };                                        \
    struct name##3 { _T x, y, z; };                                                               \
    struct __align__(sizeof(_T) < 4 ? 4 * sizeof(_T) : 16) name##4 { _T x, y, z, w; };            \
    __BUILTIN name##1 make_##name##1(_T x) { return {x}; }                                        \
    __BUILTIN name##2 make_##name##2(_T x, _T y) { return {x, y}; }                               \
    __BUILTIN name##3 make_##name##3(_T x, _T y, _T z) { return {x, y, z}; }                      \
    __BUILTIN name##4 make_##name##4(_T x, _T y, _T z, _T w) { return {x, y, z, w}; }

__VECTORS(char, signed char) __VECTORS(uchar, unsigned char)
__VECTORS(short, short) __VECTORS(ushort, unsigned short)
__VECTORS(int, int) __VECTORS(uint, unsigned)
__VECTORS(long, long) __VECTORS(ulong, unsigned long)
__VECTORS(longlong, long long) __VECTORS(ulonglong, unsigned long long)
__VECTORS(float, float) __VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    __BUILTIN constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    __BUILTIN constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
    __BUILTIN constexpr operator uint3() const { return {x, y, z}; }
};
