// The macros that bind launchers to Python. Each becomes a template that is never instantiated.
#pragma once

#define __JOINED(a, b) a##b
#define __UNUSED_BINDING(module, number)                                                                    \
    template <class Module> void __JOINED(wrapcheck_binding_, number)(Module& module)
#define PYBIND11_MODULE(name, module, ...) __UNUSED_BINDING(module, __COUNTER__)
#define TORCH_LIBRARY(name, module) __UNUSED_BINDING(module, __COUNTER__)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, module) __UNUSED_BINDING(module, __COUNTER__)
#define TORCH_FN(function) function

namespace pybind11 {
struct arg {
    explicit arg(const char*) {}
    template <class Any> arg& operator=(const Any&) { return *this; }
};
struct none {};
}
namespace py = pybind11;

namespace torch {
namespace autograd {
template <class Derived> struct Function {};
struct AutogradContext;
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = variable_list;
}

struct RegisterOperators {
    template <class... Any> RegisterOperators op(const Any&...) { return {}; }
};
}
