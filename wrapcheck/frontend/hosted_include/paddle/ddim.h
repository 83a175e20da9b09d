// Paddle's shapes. Sizes have 64 bits, and the number of axes is an `int`.
#pragma once

namespace common {
class DDim {
    int64_t sizes_[wrapcheck::max_rank];
    int rank_ = 0;

public:
    static constexpr int kMaxRank = wrapcheck::max_rank;
    DDim() : rank_(-1) {}
    template <class T> DDim(const T* sizes, int rank) {
        __REQUIRE(rank <= kMaxRank, "more than 9 axes");
        for (; rank_ < rank; rank_++) sizes_[rank_] = sizes[rank_];
    }
    DDim(std::initializer_list<int64_t> sizes) : DDim(sizes.begin(), sizes.size()) {}

    int size() const { return rank_; }
    int64_t& operator[](int axis) {
        return __REQUIRE(axis >= 0 && axis < rank_, "an axis that is out of range"), sizes_[axis];
    }
    int64_t operator[](int axis) const { return const_cast<DDim&>(*this)[axis]; }
    int64_t& at(int axis) { return (*this)[axis]; }
    int64_t at(int axis) const { return (*this)[axis]; }
    const int64_t* Get() const { return sizes_; }
    int64_t* GetMutable() { return sizes_; }
    bool operator==(const DDim& other) const {
        for (int k = 0; k < rank_ && rank_ == other.rank_; k++)
            if (sizes_[k] != other.sizes_[k]) return false;
        return rank_ == other.rank_;
    }
    bool operator!=(const DDim& other) const { return !(*this == other); }
};

inline DDim make_ddim(std::initializer_list<int64_t> sizes) { return sizes; }
inline DDim make_ddim(const std::vector<int64_t>& sizes) { return DDim(sizes.data(), sizes.size()); }
inline DDim make_ddim(const std::vector<int>& sizes) { return DDim(sizes.data(), sizes.size()); }
template <class T = int64_t> std::vector<T> vectorize(const DDim& shape) {
    std::vector<T> sizes(shape.size());
    for (int k = 0; k < shape.size(); k++) sizes[k] = shape[k];
    return sizes;
}
inline int64_t product(const DDim& shape) {
    int64_t count = shape.size() >= 0;
    for (int k = 0; k < shape.size(); k++) count *= shape[k];
    return count;
}
inline int arity(const DDim& shape) { return shape.size(); }
inline DDim slice_ddim(const DDim& shape, int first, int stop) {
    __REQUIRE(first >= 0 && first <= stop && stop <= shape.size(), "axes that are out of range");
    return DDim(shape.Get() + first, stop - first);
}
inline DDim flatten_to_1d(const DDim& shape) { return {product(shape)}; }
inline DDim flatten_to_2d(const DDim& shape, int leading) {
    return {product(slice_ddim(shape, 0, leading)), product(slice_ddim(shape, leading, shape.size()))};
}
inline DDim stride_numel(const DDim& shape) {
    DDim counts = shape;
    for (int k = shape.size() - 2; k >= 0; k--) counts[k] *= counts[k + 1];
    return counts;
}
inline DDim stride(const DDim& shape) {
    DDim strides = shape;
    for (int k = shape.size() - 1; k >= 0; k--)
        strides[k] = k + 1 < shape.size() ? strides[k + 1] * shape[k + 1] : 1;
    return strides;
}
}

namespace phi {
using common::DDim, common::arity, common::flatten_to_1d, common::flatten_to_2d, common::make_ddim,
    common::product;
using common::slice_ddim, common::stride, common::stride_numel, common::vectorize;
}

template <> struct wrapcheck::object<common::DDim> {
    using kind = kind::list<kind::integer>;
    static common::DDim read() { return common::make_ddim(object<std::vector<int64_t>>::read()); }
};
