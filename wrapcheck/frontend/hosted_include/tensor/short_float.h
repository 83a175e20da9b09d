// The frameworks' own floats of 16 bits. Each has its bits in `x`, and computes as a `float`.
#pragma once

// `Own` is the type of CUDA that has the same bits, and `to_own` names a function that converts to it.
#define WRAPCHECK_SHORT_FLOAT(Name, Own, to_own)                                                            \
    struct alignas(2) Name {                                                                                \
        unsigned short x;                                                                                   \
        struct from_bits_t {};                                                                              \
        static constexpr from_bits_t from_bits() { return {}; }                                             \
        Name() = default;                                                                                   \
        __BUILTIN constexpr Name(unsigned short bits, from_bits_t) : x(bits) {}                             \
        __BUILTIN Name(float value) : x(Own(value).__bits) {}                                               \
        __BUILTIN Name(const Own& value) : x(value.__bits) {}                                               \
        __BUILTIN operator Own() const { return __builtin_bit_cast(Own, x); }                               \
        __BUILTIN Own to_own() const { return __builtin_bit_cast(Own, x); }                                 \
        __BUILTIN operator float() const { return __builtin_bit_cast(Own, x); }                             \
    };                                                                                                      \
    __BUILTIN Name operator-(const Name& a) { return Name(-float(a)); }                                     \
    __SHORT_ARITHMETIC(Name, +) __SHORT_ARITHMETIC(Name, -) __SHORT_ARITHMETIC(Name, *)                     \
    __SHORT_ARITHMETIC(Name, /) __SHORT_RELATION(Name, ==) __SHORT_RELATION(Name, !=)                       \
    __SHORT_RELATION(Name, <) __SHORT_RELATION(Name, <=) __SHORT_RELATION(Name, >) __SHORT_RELATION(Name, >=)

namespace wrapcheck {
// With an integer the result is short, and with a longer float it is of that type.
template <class Short, class Other>
using mixed = std::enable_if_t<std::is_arithmetic_v<Other>,
                               std::conditional_t<std::is_integral_v<Other>, Short, Other>>;
template <class Other> using wide = std::conditional_t<std::is_same_v<Other, double>, double, float>;
}
#define __SHORT_ARITHMETIC(Name, sign)                                                                      \
    __BUILTIN Name operator sign(const Name& a, const Name& b) { return Name(float(a) sign float(b)); }     \
    template <class T> __BUILTIN wrapcheck::mixed<Name, T> operator sign(Name a, T b) {                     \
        return wrapcheck::mixed<Name, T>(float(a) sign wrapcheck::wide<T>(b));                              \
    }                                                                                                       \
    template <class T> __BUILTIN wrapcheck::mixed<Name, T> operator sign(T a, Name b) {                     \
        return wrapcheck::mixed<Name, T>(wrapcheck::wide<T>(a) sign float(b));                              \
    }                                                                                                       \
    template <class T> __BUILTIN Name& operator sign##=(Name& a, T b) { return a = Name(a sign b); }        \
    __BUILTIN float& operator sign##=(float& a, const Name& b) { return a sign##= float(b); }
#define __SHORT_RELATION(Name, sign)                                                                        \
    __BUILTIN bool operator sign(const Name& a, const Name& b) { return float(a) sign float(b); }           \
    template <class T, class = wrapcheck::mixed<Name, T>> __BUILTIN bool operator sign(Name a, T b) {       \
        return float(a) sign b;                                                                             \
    }                                                                                                       \
    template <class T, class = wrapcheck::mixed<Name, T>> __BUILTIN bool operator sign(T a, Name b) {       \
        return a sign float(b);                                                                             \
    }

// The arguments are the bits of the largest number, of the smallest normal one, of epsilon and of infinity.
#define WRAPCHECK_SHORT_LIMITS(T, largest, smallest, step, infinite)                                        \
    template <> class std::numeric_limits<T> {                                                              \
    public:                                                                                                 \
        static constexpr bool is_specialized = true, is_signed = true, is_integer = false;                  \
        static constexpr bool has_infinity = true, has_quiet_NaN = true;                                    \
        static constexpr T max() { return {largest, T::from_bits()}; }                                      \
        static constexpr T lowest() { return {0x8000 | largest, T::from_bits()}; }                          \
        static constexpr T min() { return {smallest, T::from_bits()}; }                                     \
        static constexpr T epsilon() { return {step, T::from_bits()}; }                                     \
        static constexpr T infinity() { return {infinite, T::from_bits()}; }                                \
        static constexpr T quiet_NaN() { return {0x7fff, T::from_bits()}; }                                 \
    };
#define WRAPCHECK_HALF_LIMITS(T) WRAPCHECK_SHORT_LIMITS(T, 0x7bff, 0x0400, 0x1400, 0x7c00)
#define WRAPCHECK_BFLOAT_LIMITS(T) WRAPCHECK_SHORT_LIMITS(T, 0x7f7f, 0x0080, 0x3c00, 0x7f80)
