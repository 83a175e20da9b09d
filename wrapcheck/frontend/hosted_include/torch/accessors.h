// The views of a tensor that kernels take by value. They compute offsets in their own `Index` type.
#pragma once

namespace at {
template <class T> struct DefaultPtrTraits { using PtrType = T*; };
template <class T> struct RestrictPtrTraits { using PtrType = T*; };

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct TensorAccessor {
    T* data_;
    const Index *sizes_, *strides_;

    __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
    __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }
    __host__ __device__ T* data() const { return data_; }
    __host__ __device__ decltype(auto) operator[](Index at) const {
        if constexpr (rank == 1) return data_[strides_[0] * at];
        else return TensorAccessor<T, rank - 1, Traits, Index>{data_ + strides_[0] * at, sizes_ + 1,
            strides_ + 1};
    }
};

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
    T* data_;
    Index sizes_[rank], strides_[rank];

    template <class Given>
    GenericPackedTensorAccessor(T* data, const Given* sizes, const Given* strides) : data_(data) {
        for (size_t k = 0; k < rank; k++) sizes_[k] = sizes[k], strides_[k] = strides[k];
    }
    __host__ __device__ Index size(Index axis) const { return sizes_[axis]; }
    __host__ __device__ Index stride(Index axis) const { return strides_[axis]; }
    __host__ __device__ T* data() const { return data_; }
    __host__ __device__ decltype(auto) operator[](Index at) const {
        return TensorAccessor<T, rank, Traits, Index>{data_, sizes_, strides_}[at];
    }
};
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, rank, Traits, int32_t>;
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, rank, Traits, int64_t>;
}
