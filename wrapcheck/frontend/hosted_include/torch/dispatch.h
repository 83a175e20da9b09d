// The AT_DISPATCH macros. To save time, a body is compiled only for float and for the dtypes of the launch.
#pragma once

namespace wrapcheck {
// `wanted` has a bit for each dtype. It is a template so that the cases of the others are never instantiated.
template <class Dependent> constexpr bool is_wanted(unsigned wanted, c10::ScalarType type) {
    return type == c10::kFloat || (wanted >> int(type) & 1);
}
inline c10::ScalarType dispatched(c10::ScalarType type) { return type; }
inline c10::ScalarType dispatched(const at::DeprecatedTypeProperties& type) { return type.scalarType(); }
}

#define AT_DISPATCH_SWITCH(type, name, ...)                                                         \
    [&](auto wrapcheck_dependent) {                                                                 \
        switch (wrapcheck::dispatched(type)) {                                                      \
            __VA_ARGS__                                                                             \
            default: wrapcheck_cannot("a call that PyTorch refuses: the dispatch has no case for this dtype"); \
        }                                                                                           \
    }(0)
#define __DISPATCH_CASE(type, Alias, wanted, ...)                                                   \
    case type:                                                                                      \
        if constexpr (wrapcheck::is_wanted<decltype(wrapcheck_dependent)>(wanted, type)) {          \
            using Alias = c10::impl::ScalarTypeToCPPTypeT<type>;                                    \
            return __VA_ARGS__();                                                                   \
        } else wrapcheck_cannot("a dispatch on a dtype that none of the launcher's arguments has");
#define AT_DISPATCH_CASE(type, ...) __DISPATCH_CASE(type, scalar_t, WRAPCHECK_DTYPES, __VA_ARGS__)

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
    AT_DISPATCH_CASE(c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
    AT_DISPATCH_CASE(c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(c10::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                        \
    AT_DISPATCH_CASE(c10::kByte, __VA_ARGS__) AT_DISPATCH_CASE(c10::kChar, __VA_ARGS__)             \
    AT_DISPATCH_CASE(c10::kShort, __VA_ARGS__) AT_DISPATCH_CASE(c10::kInt, __VA_ARGS__)             \
    AT_DISPATCH_CASE(c10::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
    AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

// A family of cases, and none, one, two or three more.
#define __DISPATCH0(FAMILY, type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##FAMILY(__VA_ARGS__))
#define __DISPATCH1(FAMILY, a, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##FAMILY(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define __DISPATCH2(FAMILY, a, b, type, name, ...)                                                  \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##FAMILY(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) \
                       AT_DISPATCH_CASE(b, __VA_ARGS__))
#define __DISPATCH3(FAMILY, a, b, c, type, name, ...)                                               \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##FAMILY(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) \
                       AT_DISPATCH_CASE(b, __VA_ARGS__) AT_DISPATCH_CASE(c, __VA_ARGS__))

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
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                                    \
    AT_DISPATCH_SWITCH(type, name, __DISPATCH_CASE(c10::kInt, index_t, ~0u, __VA_ARGS__)            \
                       __DISPATCH_CASE(c10::kLong, index_t, ~0u, __VA_ARGS__))
