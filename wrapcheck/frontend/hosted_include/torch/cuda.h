// Streams, device guards, questions about the device, and the helpers that kernels use.
#pragma once

namespace c10 {
// There is one device, so a guard has nothing to do.
struct DeviceGuard {
    template <class... Any> explicit DeviceGuard(const Any&...) {}
    template <class Any> void set_index(const Any&) {}
    template <class Any> void set_device(const Any&) {}
};
using OptionalDeviceGuard = DeviceGuard;

namespace cuda {
using CUDAGuard = DeviceGuard;
using OptionalCUDAGuard = DeviceGuard;
using CUDAStreamGuard = DeviceGuard;
struct CUDAStream {
    cudaStream_t stream() const { return nullptr; }
    operator cudaStream_t() const { return nullptr; }
    void synchronize() const {}
};
inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) { return {}; }
inline DeviceIndex current_device() { return 0; }
inline void set_device(DeviceIndex, const bool = false) {}
}
}

#define MAX_TENSORINFO_DIMS 25

namespace at::native {
inline bool canUse32BitIndexMath(const TensorBase& tensor, int64_t limit = INT_MAX) {
    return tensor.numel() < limit && (!tensor.numel() || tensor.own_()->span() - 1 < limit);
}
}

namespace at::cuda {
using namespace c10::cuda;
inline cudaDeviceProp* getCurrentDeviceProperties() { return new cudaDeviceProp; }
inline cudaDeviceProp* getDeviceProperties(DeviceIndex) { return new cudaDeviceProp; }
inline int warp_size() { return 32; }
inline cublasHandle_t getCurrentCUDABlasHandle(bool = true) { return nullptr; }
template <class T> __host__ __device__ T ATenCeilDiv(T count, T unit) { return ceil_div(count, unit); }

namespace detail {
using native::canUse32BitIndexMath;

template <class T, class Index> struct TensorInfo {
    T* data;
    Index sizes[MAX_TENSORINFO_DIMS], strides[MAX_TENSORINFO_DIMS];
    int dims;
    __host__ __device__ bool isContiguous() const { return dims == 1 && strides[0] == 1; }
};

template <class T, class Index> TensorInfo<T, Index> getTensorInfo(const TensorBase& tensor) {
    TensorInfo<T, Index> info;
    info.data = tensor.data_ptr<T>(), info.dims = tensor.dim();
    for (int k = 0; k < info.dims; k++)
        info.sizes[k] = tensor.view_->sizes[k], info.strides[k] = tensor.view_->strides[k];
    return info;
}

// A `rank` of -1 takes that of the tensor.
template <class T, class Index, int rank> struct IndexToOffset {
    static __host__ __device__ Index get(Index element, const TensorInfo<T, Index>& info) {
        Index offset = 0;
        for (int axis = (rank < 0 ? info.dims : rank) - 1; axis > 0; element /= info.sizes[axis--])
            offset += element % info.sizes[axis] * info.strides[axis];
        return offset + element * info.strides[0];
    }
};
}
}

// Templates, so that a source's own overloads are preferred.
template <class T, class Value> __BUILTIN T gpuAtomicAdd(T* address, Value value) {
    if constexpr (std::is_same_v<T, c10::Half>) return atomicAdd((__half*)address, __half(T(value)));
    else if constexpr (std::is_same_v<T, c10::BFloat16>)
        return atomicAdd((__nv_bfloat16*)address, __nv_bfloat16(T(value)));
    else if constexpr (std::is_same_v<T, int64_t>) return atomicAdd((unsigned long long*)address, T(value));
    else return atomicAdd(address, T(value));
}
template <class T, class Value>
__BUILTIN void gpuAtomicAddNoReturn(T* address, Value value) { gpuAtomicAdd(address, value); }
template <class T> constexpr bool wrapcheck_has_no_atomic =
    std::is_same_v<T, c10::Half> || std::is_same_v<T, c10::BFloat16> || std::is_same_v<T, int64_t>;
template <class T, class Value, std::enable_if_t<wrapcheck_has_no_atomic<T>, int> = 0>
__BUILTIN T atomicAdd(T* address, Value value) { return gpuAtomicAdd(address, value); }

#define __WARP_SHUFFLE(NAME, intrinsic)                                                                     \
    template <class T> __BUILTIN T NAME(T value, int lane, int width = 32, unsigned mask = ~0u) {           \
        return intrinsic(mask, at::opmath_type<T>(value), lane, width);                                     \
    }
__WARP_SHUFFLE(WARP_SHFL, __shfl_sync) __WARP_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync)
__WARP_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync) __WARP_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)

// CUDA's own forms for a `float` and for a `__half` would both fit these.
#define __SHORT_SHUFFLE(name)                                                                               \
    template <class T, class Lane, std::enable_if_t<!std::is_same_v<T, at::opmath_type<T>>, int> = 0>       \
    __BUILTIN T name(unsigned mask, T value, Lane lane, int width = 32) {                                    \
        return name(mask, float(value), lane, width);                                                       \
    }
__SHORT_SHUFFLE(__shfl_sync) __SHORT_SHUFFLE(__shfl_down_sync) __SHORT_SHUFFLE(__shfl_xor_sync)
