// The AT_DISPATCH macros.
//
// To save time, a body is compiled only for float and for the dtypes of the launch. WRAPCHECK_IF_float16(...)
// and its kin are given by the checker: each keeps its argument if that dtype is wanted, and drops it if not.
#pragma once

namespace wrapcheck {
inline c10::ScalarType dispatched(c10::ScalarType type) { return type; }
inline c10::ScalarType dispatched(const at::DeprecatedTypeProperties& type) { return type.scalarType(); }
template <class... Types>
constexpr bool is_among(c10::ScalarType type, Types... types) { return ((type == types) || ...); }
}

#define __NO_CASE wrapcheck_cannot("a dispatch that has no case for this dtype, or whose dtype no argument has")
#define AT_DISPATCH_SWITCH(type, name, ...)                                                                 \
    [&] { switch (wrapcheck::dispatched(type)) { __VA_ARGS__ default: __NO_CASE; } }()
#define __CASE(type, Alias, ...)                                                                            \
    case type: { using Alias = c10::impl::ScalarTypeToCPPTypeT<type>; return __VA_ARGS__(); }
#define AT_DISPATCH_CASE(type, ...) __CASE(type, scalar_t, __VA_ARGS__)

// Each family applies `action` to those of its dtypes that are wanted.
#define __FLOATING_TYPES(action, ...)                                                                       \
    WRAPCHECK_IF_float32(action(c10::kFloat, __VA_ARGS__))                                                  \
    WRAPCHECK_IF_float64(action(c10::kDouble, __VA_ARGS__))
#define __REDUCED_FLOATING_TYPES(action, ...)                                                               \
    WRAPCHECK_IF_float16(action(c10::kHalf, __VA_ARGS__))                                                   \
    WRAPCHECK_IF_bfloat16(action(c10::kBFloat16, __VA_ARGS__))
#define __INTEGRAL_TYPES(action, ...)                                                                       \
    WRAPCHECK_IF_uint8(action(c10::kByte, __VA_ARGS__)) WRAPCHECK_IF_int8(action(c10::kChar, __VA_ARGS__))  \
    WRAPCHECK_IF_int16(action(c10::kShort, __VA_ARGS__)) WRAPCHECK_IF_int32(action(c10::kInt, __VA_ARGS__)) \
    WRAPCHECK_IF_int64(action(c10::kLong, __VA_ARGS__))
#define __ALL_TYPES(action, ...) __INTEGRAL_TYPES(action, __VA_ARGS__) __FLOATING_TYPES(action, __VA_ARGS__)
#define __NO_TYPES(action, ...)
// Those that a macro whose name ends in _AND may add.
#define __MORE_TYPES(action, ...)                                                                           \
    __REDUCED_FLOATING_TYPES(action, __VA_ARGS__) WRAPCHECK_IF_bool(action(c10::kBool, __VA_ARGS__))

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) __FLOATING_TYPES(AT_DISPATCH_CASE, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) __REDUCED_FLOATING_TYPES(AT_DISPATCH_CASE, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...) __INTEGRAL_TYPES(AT_DISPATCH_CASE, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) __ALL_TYPES(AT_DISPATCH_CASE, __VA_ARGS__)

// This is no lambda, since each lambda round a body doubles it in the syntax tree. `throw` fits any result
// type.
#define __OR_IS(type, ...) || wrapcheck_type == type
#define __CHOICE(type, ...)                                                                                 \
    wrapcheck_type == type ? ({ using scalar_t = c10::impl::ScalarTypeToCPPTypeT<type>; __VA_ARGS__(); }) :
#define __DISPATCH(FAMILY, MORE, is_added, type, name, ...)                                                 \
    ({                                                                                                      \
        const c10::ScalarType wrapcheck_type = wrapcheck::dispatched(type);                                 \
        if (!((is_added && (false MORE(__OR_IS, ))) FAMILY(__OR_IS, ))) __NO_CASE;                          \
        FAMILY(__CHOICE, __VA_ARGS__) MORE(__CHOICE, __VA_ARGS__) throw 0;                                  \
    })
#define __DISPATCH0(FAMILY, ...) __DISPATCH(__##FAMILY, __NO_TYPES, false, __VA_ARGS__)
#define __DISPATCH1(FAMILY, a, ...) __DISPATCH3(FAMILY, a, a, a, __VA_ARGS__)
#define __DISPATCH2(FAMILY, a, b, ...) __DISPATCH3(FAMILY, a, b, b, __VA_ARGS__)
#define __DISPATCH3(FAMILY, a, b, c, ...)                                                                   \
    __DISPATCH(__##FAMILY, __MORE_TYPES, wrapcheck::is_among(wrapcheck_type, a, b, c), __VA_ARGS__)

#define AT_DISPATCH_FLOATING_TYPES(...) __DISPATCH0(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) __DISPATCH1(FLOATING_TYPES, c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) __DISPATCH1(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) __DISPATCH2(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) __DISPATCH3(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) __DISPATCH0(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) __DISPATCH0(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) __DISPATCH1(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) __DISPATCH0(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) __DISPATCH1(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) __DISPATCH2(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) __DISPATCH3(ALL_TYPES, __VA_ARGS__)
// A launch file has no complex dtype, so those cases are left out.
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES AT_DISPATCH_FLOATING_TYPES
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND1 AT_DISPATCH_FLOATING_TYPES_AND
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND2 AT_DISPATCH_FLOATING_TYPES_AND2
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX AT_DISPATCH_ALL_TYPES
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND AT_DISPATCH_ALL_TYPES_AND
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND2 AT_DISPATCH_ALL_TYPES_AND2
#define AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3 AT_DISPATCH_ALL_TYPES_AND3
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                                            \
    AT_DISPATCH_SWITCH(type, name, __CASE(c10::kInt, index_t, __VA_ARGS__)                                  \
    __CASE(c10::kLong, index_t, __VA_ARGS__))
