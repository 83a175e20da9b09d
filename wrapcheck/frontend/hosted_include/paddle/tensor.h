// phi::DenseTensor. It has a shape from the start, and memory only once that is allocated. It is never strided.
#pragma once

namespace phi {
class DenseTensor {
public:
    DDim dims_;
    char* data_ = nullptr;
    int64_t bytes_ = 0;  // of the memory that it holds
    wrapcheck::Type type_ = wrapcheck::bytes;
    bool is_output_ = false;  // a real output has no memory yet, so this one serves only for the same size

    DenseTensor() = default;
    explicit DenseTensor(DataType type) : type_(wrapcheck::Type(type)) {}

    int64_t numel() const { return product(dims_); }
    const DDim& dims() const { return dims_; }
    int64_t dims(int axis) const { return dims_[axis < 0 ? axis + dims_.size() : axis]; }
    DDim strides() const { return stride(dims_); }
    DataType dtype() const { return DataType(type_); }
    DataType type() const { return dtype(); }
    DataLayout layout() const { return DataLayout::NCHW; }
    Place place() const { return {}; }
    bool initialized() const { return data_; }
    bool IsInitialized() const { return data_; }
    bool has_allocation() const { return data_; }
    size_t memory_size() const { return bytes_; }
    bool IsSharedWith(const DenseTensor& other) const { return data_ == other.data_; }
    bool IsSharedBufferWith(const DenseTensor& other) const { return IsSharedWith(other); }

    DenseTensor& Resize(const DDim& dims) { return dims_ = dims, *this; }
    DenseTensor& ShareDataWith(const DenseTensor& other) { return *this = other; }
    DenseTensor Slice(int64_t first, int64_t stop) const {
        __REQUIRE(first >= 0 && first < stop && stop <= dims_[0], "a slice that is out of range");
        DenseTensor part = *this;
        int64_t skipped = first * (numel() / dims_[0]) * SizeOf(dtype());
        part.dims_[0] = stop - first, part.data_ += skipped, part.bytes_ -= skipped;
        return part;
    }

    void* data() const {
        __REQUIRE(numel() * int64_t(SizeOf(dtype())) <= bytes_,
            "the tensor has less memory than its shape needs");
        return data_;
    }
    template <class T> T* data() const {
        __REQUIRE(type_ == wrapcheck::type_of<std::remove_const_t<T>>, "the tensor has another dtype");
        return (T*)data();
    }

    // The rest is not Paddle's.
    wrapcheck::View* view_() const {
        return wrapcheck::View::dense((char*)data(), type_, dims_.Get(), dims_.size());
    }
    // Memory that is large enough is kept.
    void* allocate_(wrapcheck::Type type, size_t requested) {
        __REQUIRE(numel() >= 0, "a tensor with a negative size");
        size_t needed = numel() * wrapcheck::size_of(type);
        __REQUIRE(!requested || requested >= needed, "a request for less memory than the shape needs");
        if (requested) needed = requested;
        bool fits = is_output_ ? size_t(bytes_) == needed && type_ == type : data_ && size_t(bytes_) >= needed;
        if (!fits) data_ = (char*)wrapcheck_allocate(bytes_ = needed, type);
        is_output_ = false, type_ = type;
        return data_;
    }
};
using TensorBase = DenseTensor;
class SelectedRows;
class SparseCooTensor;
class MetaTensor;
class TensorArray;
}

template <> struct wrapcheck::object<phi::DenseTensor> {
    using kind = kind::tensor;
    static phi::DenseTensor read() {
        View* view = View::read();
        if (!view->is_contiguous()) wrapcheck_cannot("a launcher of Paddle with a strided tensor");
        phi::DenseTensor tensor;
        tensor.dims_ = phi::DDim(view->sizes, view->rank), tensor.data_ = view->data, tensor.type_ = view->type;
        tensor.bytes_ = view->count * size_of(view->type);
        return tensor;
    }
};
// An output, or an input that may be missing.
template <class T>
struct wrapcheck::object<T*, std::enable_if_t<std::is_same_v<std::remove_const_t<T>, phi::DenseTensor>>> {
    using kind = kind::optional<kind::tensor>;
    static T* read() {
        if (!wrapcheck_next_word()) return nullptr;
        auto* tensor = new phi::DenseTensor(object<phi::DenseTensor>::read());
        tensor->is_output_ = !std::is_const_v<T>;
        return tensor;
    }
};
