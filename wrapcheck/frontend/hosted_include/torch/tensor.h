// at::Tensor. Every tensor is on the GPU. Views are exact, and what an op computes is unknown data.
#pragma once

// Ops by what they return. The first have a result like their input, and a form that works in place.
#define __ELEMENTWISE_OPS(action)                                                                           \
    action(abs) action(neg) action(relu) action(clamp) action(clamp_min) action(clamp_max) action(add)      \
    action(sub) action(mul) action(masked_fill) action(floor) action(ceil)
#define __REAL_OPS(action)                                                                                  \
    action(div) action(true_divide) action(exp) action(log) action(sqrt) action(rsqrt) action(pow)          \
    action(sigmoid) action(tanh) action(reciprocal)
#define __COMPARING_OPS(action) action(eq) action(ne) action(lt) action(le) action(gt) action(ge)
// A call of one of these makes the verdict inconclusive.
#define __OTHER_OPS(action)                                                                                 \
    action(all) action(any) action(argmax) action(argmin) action(argsort) action(bernoulli) action(bmm)     \
    action(cpu) action(cumsum) action(flip) action(gather) action(index_select) action(masked_select)       \
    action(matmul) action(max) action(mean) action(min) action(mm) action(addmm) action(nonzero)            \
    action(norm) action(prod) action(repeat) action(repeat_interleave) action(scatter) action(softmax)      \
    action(sum)

namespace at {
class Tensor;
inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}, std::optional<MemoryFormat> format = {});
inline Tensor empty_like(const Tensor& like, TensorOptions options = {},
    std::optional<MemoryFormat> format = {});

struct DeprecatedTypeProperties {
    ScalarType type_;
    bool is_cuda() const { return true; }
    ScalarType scalarType() const { return type_; }
    operator TensorOptions() const { return TensorOptions(kCUDA).dtype(type_); }
    bool operator==(const DeprecatedTypeProperties& other) const { return type_ == other.type_; }
};

class Tensor {
public:
    using View = wrapcheck::View;
    View* view_ = nullptr;

    Tensor() = default;
    explicit Tensor(View* view) : view_(view) {}
    Tensor(const Tensor&) = default;
    Tensor& operator=(const Tensor&) & = default;
    // To assign to a temporary, such as `x[0]`, writes its elements.
    Tensor& operator=(const Tensor& other) && { return copy_(other); }
    Tensor& operator=(const Scalar& value) && { return fill_(value); }
    bool defined() const { return view_; }

    // Its shape and its type.
    int64_t dim() const { return own_()->rank; }
    int64_t ndimension() const { return dim(); }
    int64_t numel() const { return view_ ? view_->count : 0; }
    int64_t size(int64_t axis) const { return view_->sizes[axis_(axis)]; }
    int64_t stride(int64_t axis) const { return view_->strides[axis_(axis)]; }
    IntArrayRef sizes() const { return {own_()->sizes, size_t(view_->rank)}; }
    IntArrayRef strides() const { return {own_()->strides, size_t(view_->rank)}; }
    ScalarType scalar_type() const { return ScalarType(own_()->type); }
    caffe2::TypeMeta dtype() const { return {scalar_type()}; }
    DeprecatedTypeProperties& type() const { return *new DeprecatedTypeProperties{scalar_type()}; }
    TensorOptions options() const { return TensorOptions(kCUDA).dtype(scalar_type()); }
    size_t itemsize() const { return elementSize(scalar_type()); }
    int64_t element_size() const { return itemsize(); }
    size_t nbytes() const { return numel() * itemsize(); }
    bool is_floating_point() const { return isFloatingType(scalar_type()); }
    bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
    bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
        return require_usual_(format), own_()->is_contiguous();
    }
    Device device() const { return kCUDA; }
    DeviceIndex get_device() const { return 0; }
    bool is_cuda() const { return true; }
    bool is_cpu() const { return false; }
    bool requires_grad() const { return false; }
    bool is_sparse() const { return false; }
    Layout layout() const { return kStrided; }

    // Its data.
    void* data_ptr() const { return numel() ? view_->data : nullptr; }
    void* mutable_data_ptr() const { return data_ptr(); }
    const void* const_data_ptr() const { return data_ptr(); }
    template <class T> T* data_ptr() const {
        __REQUIRE(own_()->type == wrapcheck::type_of<std::remove_const_t<T>>, "the tensor has another dtype");
        return (T*)data_ptr();
    }
    template <class T> T* data() const { return data_ptr<T>(); }
    template <class T> T* mutable_data_ptr() const { return data_ptr<T>(); }
    template <class T> const T* const_data_ptr() const { return data_ptr<T>(); }
    template <class T> T item() const;

    template <class T, size_t rank> TensorAccessor<T, rank> accessor() const& {
        __REQUIRE(dim() == rank, "the tensor has another number of axes");
        return {data_ptr<T>(), view_->sizes, view_->strides};
    }
    template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
    GenericPackedTensorAccessor<T, rank, Traits, Index> generic_packed_accessor() const& {
        return {accessor<T, rank>().data(), view_->sizes, view_->strides};
    }
    template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
    PackedTensorAccessor32<T, rank, Traits> packed_accessor32() const& {
        if (numel() > INT_MAX) wrapcheck_stop("packed_accessor32 takes at most 2^31 - 1 elements");
        return generic_packed_accessor<T, rank, Traits, int32_t>();
    }
    template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
    PackedTensorAccessor64<T, rank, Traits> packed_accessor64() const& {
        return generic_packed_accessor<T, rank, Traits, int64_t>();
    }

    // Views.
    Tensor detach() const { return view_as_(sizes()); }
    Tensor view(IntArrayRef wanted) const {
        int64_t shape[wrapcheck::max_rank], known = 1, open = -1, rank = 0;
        for (int64_t size : wanted) {
            __REQUIRE(rank < wrapcheck::max_rank && (size >= 0 || (size == -1 && open < 0)),
                "an invalid shape");
            if (size < 0) open = rank;
            else known *= size;
            shape[rank++] = size;
        }
        __REQUIRE(open < 0 ? known == numel() : known && numel() % known == 0, "the shape has another size");
        if (open >= 0) shape[open] = numel() / known;
        return view_as_({shape, size_t(rank)});
    }
    Tensor reshape(IntArrayRef wanted) const { return view(wanted); }
    Tensor view_as(const Tensor& other) const { return view(other.sizes()); }
    Tensor reshape_as(const Tensor& other) const { return view(other.sizes()); }
    Tensor flatten(int64_t first = 0, int64_t last = -1) const {
        int64_t shape[wrapcheck::max_rank] = {1}, rank = 0;
        for (int k = 0; k < dim(); k++) {
            if (k > axis_(first) && k <= axis_(last)) shape[rank - 1] *= size(k);
            else shape[rank++] = size(k);
        }
        return view_as_({shape, size_t(rank ? rank : 1)});
    }
    Tensor permute(IntArrayRef axes) const {
        View* view = View::make(own_()->data, view_->type);
        unsigned seen = 0;
        for (int64_t axis : axes) view->append(size(axis), stride(axis)), seen |= 1u << axis_(axis);
        __REQUIRE(view->rank == dim() && seen + 1 == 1u << dim(), "the axes are no permutation");
        return Tensor(view);
    }
    Tensor transpose(int64_t first, int64_t second) const {
        int64_t axes[wrapcheck::max_rank];
        for (int k = 0; k < dim(); k++) axes[k] = k;
        axes[axis_(first)] = axis_(second), axes[axis_(second)] = axis_(first);
        return permute({axes, size_t(dim())});
    }
    Tensor t() const {
        return __REQUIRE(dim() <= 2, "`t` of more than two axes"), dim() < 2 ? *this : transpose(0, 1);
    }
    Tensor unsqueeze(int64_t axis) const {
        __REQUIRE(axis >= -dim() - 1 && axis <= dim(), "an axis that is out of range");
        View* view = View::make(view_->data, view_->type);
        for (int k = 0; k <= dim(); k++) {
            if (k == (axis < 0 ? axis + dim() + 1 : axis)) view->append(1, k < dim() ? size(k) * stride(k) : 1);
            if (k < dim()) view->append(size(k), stride(k));
        }
        return Tensor(view);
    }
    Tensor squeeze(int64_t axis) const { return dim() && size(axis) == 1 ? select(axis, 0) : *this; }
    Tensor squeeze() const {
        View* view = View::make(own_()->data, view_->type);
        for (int k = 0; k < dim(); k++)
            if (size(k) != 1) view->append(size(k), stride(k));
        return Tensor(view);
    }
    Tensor select(int64_t axis, int64_t index) const {
        __REQUIRE(index >= -size(axis) && index < size(axis), "an index that is out of range");
        return part_(axis, index < 0 ? index + size(axis) : index, 1, 0);
    }
    Tensor operator[](int64_t index) const { return select(0, index); }
    Tensor narrow(int64_t axis, int64_t start, int64_t length) const {
        if (start < 0) start += size(axis);
        __REQUIRE(start >= 0 && length >= 0 && length <= size(axis) - start, "a range that is out of bounds");
        return part_(axis, start, length, 1);
    }
    Tensor slice(int64_t axis = 0, std::optional<int64_t> start = {}, std::optional<int64_t> stop = {},
                 int64_t step = 1) const {
        __REQUIRE(step > 0, "a step that is not positive");
        auto within = [size = size(axis)](int64_t at) {
            return at < -size ? 0 : at < 0 ? at + size : at < size ? at : size;
        };
        int64_t first = within(start.value_or(0)), last = within(stop.value_or(INT64_MAX));
        return part_(axis, first, last > first ? (last - first - 1) / step + 1 : 0, step);
    }
    Tensor expand(IntArrayRef wanted, bool = false) const {
        View* view = View::make(own_()->data, view_->type);
        int64_t own = dim() - int64_t(wanted.size());
        __REQUIRE(own <= 0, "an expansion to fewer axes");
        for (int64_t length : wanted) {
            bool kept = own >= 0 && (length == -1 || length == size(own));
            __REQUIRE(kept || own < 0 || size(own) == 1, "an expansion of an axis that is longer than 1");
            view->append(kept ? size(own) : length, kept ? stride(own) : 0);
            own++;
        }
        return Tensor(view);
    }
    Tensor expand_as(const Tensor& other) const { return expand(other.sizes()); }

    // New tensors.
    Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
        return is_contiguous(format) ? *this : clone(format);
    }
    Tensor clone(std::optional<MemoryFormat> format = {}) const {
        return empty_like(*this, {}, format).copy_(*this);
    }
    Tensor to(TensorOptions wanted = {}, bool = false, bool copy = false,
        std::optional<MemoryFormat> format = {}) const {
        wanted = wanted.over_(options());
        if (!copy && !format && wanted.device().is_cuda() && wanted.dtype() == dtype()) return *this;
        return empty_like(*this, wanted, format).copy_(*this);
    }
    Tensor to(Device device, ScalarType type, bool = false, bool copy = false,
              std::optional<MemoryFormat> format = {}) const {
        return to(TensorOptions(device).dtype(type), false, copy, format);
    }
    Tensor toType(ScalarType type) const { return to(type); }
    Tensor type_as(const Tensor& other) const { return to(other.scalar_type()); }
    Tensor cuda() const { return *this; }
    Tensor new_empty(IntArrayRef shape, TensorOptions wanted = {}) const {
        return empty(shape, wanted.over_(options()));
    }
    Tensor new_full(IntArrayRef shape, const Scalar& value, TensorOptions wanted = {}) const {
        return new_empty(shape, wanted).fill_(value);
    }
    Tensor new_zeros(IntArrayRef shape, TensorOptions wanted = {}) const { return new_full(shape, 0, wanted); }
    Tensor new_ones(IntArrayRef shape, TensorOptions wanted = {}) const { return new_full(shape, 1, wanted); }

    // Changes in place.
    Tensor& fill_(const Scalar& value) const { return value.number_.fill(own_(), "PyTorch"), self_(); }
    Tensor& zero_() const { return fill_(0); }
    Tensor& copy_(const Tensor& from, bool = false) const {
        __REQUIRE(keeps_form_(from, true) && own_()->span() >= numel(), "a copy that does not fit its target");
        return view_->copy(from.own_(), "PyTorch"), self_();
    }
    const Tensor& resize_as_(const Tensor& like, std::optional<MemoryFormat> format = {}) const {
        return resize_(like.sizes(), format);
    }
    const Tensor& resize_(IntArrayRef shape, std::optional<MemoryFormat> format = {}) const {
        if (shape == sizes() && !format) return *this;
        require_usual_(format.value_or(MemoryFormat::Contiguous));
        View* resized = View::dense(view_->data, view_->type, shape.data(), shape.size());
        if (resized->count > view_->span()) {
            if (numel()) wrapcheck_cannot("a `resize_` that moves a tensor's elements");
            resized->allocate();
        }
        *view_ = *resized;
        return *this;
    }

#define __OP(name, result) template <class... Any> Tensor name(const Any&... others) const { return result; }
#define __IN_PLACE(name)                                                                                    \
    template <class... Any> Tensor& name##_(const Any&... others) const { return written_(others...); }
#define __ELEMENTWISE(name) __OP(name, like_(scalar_type(), false, others...)) __IN_PLACE(name)
#define __REAL(name) __OP(name, like_(scalar_type(), true, others...)) __IN_PLACE(name)
#define __COMPARING(name) __OP(name, like_(kBool, false, others...))
#define __OTHER(name)                                                                                       \
    template <class... Any> Tensor name(Any...) const;                                                      \
    template <class... Any> Tensor name(IntArrayRef, Any...) const;
    __ELEMENTWISE_OPS(__ELEMENTWISE) __REAL_OPS(__REAL) __COMPARING_OPS(__COMPARING) __OTHER_OPS(__OTHER)
    __IN_PLACE(addmm) __IN_PLACE(uniform) __IN_PLACE(normal) __IN_PLACE(bernoulli) __IN_PLACE(index_fill)
    __IN_PLACE(index_add) __IN_PLACE(scatter) __IN_PLACE(scatter_add)
#define __ASSIGNING(sign) template <class Any> Tensor& operator sign(const Any& other) { return written_(other); }
    __ASSIGNING(+=) __ASSIGNING(-=) __ASSIGNING(*=) __ASSIGNING(/=)
    template <class... Any> std::vector<Tensor> chunk(Any...) const;
    template <class... Any> std::vector<Tensor> split(Any...) const;
    template <class... Any> std::tuple<Tensor, Tensor> min(int axis, Any...) const;
    template <class... Any> std::tuple<Tensor, Tensor> max(int axis, Any...) const;
    template <class... Any> std::tuple<Tensor, Tensor> sort(Any...) const;
    template <class... Any> std::tuple<Tensor, Tensor> topk(Any...) const;

    // The rest is not PyTorch's.
    View* own_() const { return __REQUIRE(view_, "the tensor is undefined"), view_; }
    Tensor& self_() const { return const_cast<Tensor&>(*this); }
    int64_t axis_(int64_t axis) const { return maybe_wrap_dim(axis, own_()->rank); }
    static void require_usual_(MemoryFormat format) {
        if (format > MemoryFormat::Preserve) wrapcheck_cannot("a tensor whose channels come last");
    }
    Tensor view_as_(IntArrayRef shape) const {
        if (shape == sizes()) return Tensor(new View(*view_));
        if (!is_contiguous()) wrapcheck_cannot("a reshaping of a tensor that is not contiguous");
        return Tensor(View::dense(view_->data, view_->type, shape.data(), shape.size()));
    }
    // A `step` of 0 drops the axis.
    Tensor part_(int64_t axis, int64_t start, int64_t length, int64_t step) const {
        View* view = View::make(view_->data + start * stride(axis) * element_size(), view_->type);
        for (int k = 0; k < view_->rank; k++) {
            if (k != axis_(axis)) view->append(view_->sizes[k], view_->strides[k]);
            else if (step) view->append(length, view_->strides[k] * step);
        }
        return Tensor(view);
    }
    template <class... Any> Tensor& written_(const Any&... others) const {
        (wrapcheck::uses(others), ...);
        return own_()->overwrite("PyTorch"), self_();
    }
    template <class... Any> Tensor like_(ScalarType type, bool needs_real, const Any&... others) const {
        if ((needs_real && !is_floating_point()) || !(keeps_form_(others, type == kBool) && ...))
            wrapcheck_cannot("an op of PyTorch that broadcasts its first tensor or changes its dtype");
        return empty_like(*this, type).written_(others...);
    }
    bool keeps_form_(const Tensor& other, bool any_type) const {
        bool fits = other.dim() <= dim() && (any_type || other.dtype() == dtype() || other.dtype() == kBool);
        for (int k = 1; fits && k <= other.dim(); k++) fits = other.size(-k) == 1 || other.size(-k) == size(-k);
        return fits;
    }
    bool keeps_form_(const Scalar& other, bool any_type) const {
        return any_type || is_floating_point() || (other.number_.is_whole && dtype() != kBool);
    }
};
using TensorBase = Tensor;
using TensorList = ArrayRef<Tensor>;
}

template <> struct wrapcheck::object<at::Tensor> {
    using kind = kind::optional<kind::tensor>;  // null gives an undefined tensor
    static at::Tensor read() { return at::Tensor(wrapcheck_next_word() ? View::read() : nullptr); }
};
template <> struct wrapcheck::object<std::optional<at::Tensor>> {
    using kind = kind_of<at::Tensor>;
    static std::optional<at::Tensor> read() {
        if (wrapcheck_next_word()) return at::Tensor(View::read());
        return std::nullopt;
    }
};
