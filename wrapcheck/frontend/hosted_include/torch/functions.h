// The functions that make tensors, and the ops that are written as functions or operators.
#pragma once

namespace at {
inline Tensor empty(IntArrayRef sizes, TensorOptions options, std::optional<MemoryFormat> format) {
    if (!options.device().is_cuda()) wrapcheck_cannot("a launcher that makes a tensor on the CPU");
    if (!format) format = options.format_;
    Tensor::require_usual_(format.value_or(MemoryFormat::Contiguous));
    auto* view = wrapcheck::View::dense(nullptr, wrapcheck::Type(options.dtype().type_), sizes.data(),
        sizes.size());
    view->allocate();
    return Tensor(view);
}

// It has no gaps, and its axes lie in memory in the same order as those of `like`.
inline Tensor empty_like(const Tensor& like, TensorOptions options, std::optional<MemoryFormat> format) {
    if (!format) format = options.format_;
    Tensor made = empty(like.sizes(), options.over_(like.options()), format);
    if (format == MemoryFormat::Contiguous || like.is_contiguous()) return made;
    const wrapcheck::View& old = *like.view_;
    for (int k = 0; k < old.rank; k++) {
        made.view_->strides[k] = 1;
        for (int other = 0; other < old.rank; other++) {
            if (other == k || old.sizes[other] == 1) continue;
            if (old.sizes[k] != 1 && (!old.strides[k] || old.strides[other] == old.strides[k]))
                wrapcheck_cannot("a new tensor like one whose elements overlap");
            if (old.strides[other] < old.strides[k]) made.view_->strides[k] *= old.sizes[other];
        }
    }
    return made;
}

inline Tensor full(IntArrayRef sizes, const Scalar& value, TensorOptions options = {}) {
    if (options.type_ < 0 && value.number_.is_whole) wrapcheck_cannot("a `full` of an integer with no dtype");
    return empty(sizes, options).fill_(value);
}
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).zero_(); }
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).fill_(1); }
inline Tensor rand(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).written_(); }
inline Tensor randn(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).written_(); }
inline Tensor full_like(const Tensor& like, const Scalar& value, TensorOptions options = {},
                        std::optional<MemoryFormat> format = {}) {
    return empty_like(like, options, format).fill_(value);
}
inline Tensor zeros_like(const Tensor& like, TensorOptions options = {},
    std::optional<MemoryFormat> format = {}) {
    return full_like(like, 0, options, format);
}
inline Tensor ones_like(const Tensor& like, TensorOptions options = {},
    std::optional<MemoryFormat> format = {}) {
    return full_like(like, 1, options, format);
}
inline Tensor reshape(const Tensor& tensor, IntArrayRef shape) { return tensor.reshape(shape); }
inline std::optional<Device> device_of(const Tensor& tensor) { return tensor.device(); }

#define __AS_FUNCTION(name)                                                                                 \
    template <class... Any>                                                                                 \
    Tensor name(const Tensor& first, const Any&... others) { return first.name(others...); }
__ELEMENTWISE_OPS(__AS_FUNCTION) __REAL_OPS(__AS_FUNCTION) __COMPARING_OPS(__AS_FUNCTION)
__OTHER_OPS(__AS_FUNCTION)

#define __OPERATOR(sign, name)                                                                              \
    inline Tensor operator sign(const Tensor& a, const Tensor& b) { return a.name(b); }                     \
    inline Tensor operator sign(const Tensor& a, const Scalar& b) { return a.name(b); }                     \
    inline Tensor operator sign(const Scalar& a, const Tensor& b) { return b.name(a); }
__OPERATOR(+, add) __OPERATOR(-, sub) __OPERATOR(*, mul) __OPERATOR(/, div) __OPERATOR(==, eq)
__OPERATOR(!=, ne)
__OPERATOR(<, lt) __OPERATOR(<=, le) __OPERATOR(>, gt) __OPERATOR(>=, ge)

// These check that tensors are on one device, which always holds here, and that their dtypes agree.
using CheckedFrom = const char*;
struct TensorArg {
    const Tensor& tensor;
    TensorArg(const Tensor& tensor, const char*, int) : tensor(tensor) {}
};
inline void checkAllSameGPU(CheckedFrom, ArrayRef<TensorArg>) {}
inline void checkAllSameType(CheckedFrom, ArrayRef<TensorArg> all) {
    for (const TensorArg& one : all) __REQUIRE(one.tensor.dtype() == all[0].tensor.dtype(), "dtypes that differ");
}
struct Context {
    template <class Text> void alertNotDeterministic(const Text&) {}
};
inline Context& globalContext() { return *new Context; }

template <class... Any> Tensor arange(Any...);
template <class... Any> Tensor where(Any...);
template <class... Any> Tensor mm_out(Any...);
template <class... Any> Tensor cat(TensorList, Any...);
template <class... Any> Tensor stack(TensorList, Any...);
template <class... Any> Tensor from_blob(void*, IntArrayRef, Any...);
}
