// The functions that make, fill and copy tensors.
#pragma once

namespace phi {
template <class T, class Context>
void EmptyKernel(const Context& context, const IntArray& shape, DataType, DenseTensor* out) {
    context.template Alloc<T>(&out->Resize(make_ddim(shape.GetData())));
}
template <class T, class Context> DenseTensor Empty(const Context& context, const IntArray& shape) {
    DenseTensor made;
    EmptyKernel<T>(context, shape, DataType(), &made);
    return made;
}
template <class T, class Context> DenseTensor EmptyLike(const Context& context, const DenseTensor& like) {
    return Empty<T>(context, vectorize(like.dims()));
}
template <class T, class Context>
void FullKernel(const Context& context, const IntArray& shape, const Scalar& value, DataType type,
    DenseTensor* out) {
    EmptyKernel<T>(context, shape, type, out);
    value.number_.fill(out->view_(), "Paddle");
}
template <class T, class Context>
void Full(const Context& context, const IntArray& shape, const Scalar& value, DenseTensor* out) {
    FullKernel<T>(context, shape, value, DataType(), out);
}
template <class T, class Context>
DenseTensor Full(const Context& context, const IntArray& shape, const Scalar& value) {
    DenseTensor made;
    Full<T>(context, shape, value, &made);
    return made;
}

template <class Context>
void Copy(const Context& context, const DenseTensor& from, Place place, bool, DenseTensor* to) {
    if (place != Place()) wrapcheck_cannot("a copy of a tensor to the CPU");
    wrapcheck::View* source = from.view_();
    context.Alloc(&to->Resize(from.dims()), from.dtype());
    to->view_()->copy(source, "Paddle");
}
template <class T, class Context>
void TensorFromVector(const std::vector<T>& from, const Context& context, DenseTensor* to) {
    T* data = context.template Alloc<T>(&to->Resize({int64_t(from.size())}));
    wrapcheck_memcpy(data, from.data(), from.size() * sizeof(T));
}
template <class... Any> void TensorToVector(const DenseTensor&, Any...);

namespace funcs {
template <class Context, class T> struct SetConstant {
    void operator()(const Context&, DenseTensor* tensor, T value) const {
        wrapcheck::Number::of(value).fill(tensor->view_(), "Paddle");
    }
};
inline void set_constant(const DeviceContext&, DenseTensor* tensor, float value) {
    wrapcheck::Number::of(value).fill(tensor->view_(), "Paddle");
}
template <class Context, class T, int rank> struct Transpose {
    void operator()(const Context&, const DenseTensor&, DenseTensor* out, const std::vector<int>&) const {
        out->view_()->overwrite("Paddle");
    }
};
template <class Context, class T>
void TransCompute(const int, const Context& context, const DenseTensor& in, DenseTensor* out,
    const std::vector<int>& axes) {
    Transpose<Context, T, 0>()(context, in, out, axes);
}
}

// Sums keep their output's shape, which the caller has set.
template <class T, class Context>
void SumKernel(const Context& context, const DenseTensor&, const IntArray&, DataType, bool, DenseTensor* out) {
    context.template Alloc<T>(out);
    out->view_()->overwrite("Paddle");
}
}

#define EIGEN_DEVICE_FUNC __host__ __device__
#define EIGEN_STRONG_INLINE inline
#define EIGEN_ALWAYS_INLINE inline
namespace Eigen {
using DenseIndex = int64_t;
constexpr int RowMajor = 1;
template <class, int> struct DSizes;
template <class T, size_t n> using array = std::array<T, n>;
}
