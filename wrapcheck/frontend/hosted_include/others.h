// Other libraries of the CUDA toolkit, as far as host code needs them to compile.
//
// A call of a function with no body ends the run, after its arguments have been checked for wraps.
#pragma once

#define CUB_VERSION 300000
#define THRUST_VERSION 300000
#define CCCL_VERSION 3000000
#define CUBLAS_VERSION 130000
#define CUDNN_VERSION 90000

#define __NO_BODY(name) template <class... Any> cudaError_t name(Any...);
#define __MEMBER_WITH_NO_BODY(name) template <class... Any> static cudaError_t name(Any...);

namespace wrapcheck {
// A call of cub that reads `count` items and writes `results`. cub counts in 64 bits if `count` has them.
template <class In, class Out>
cudaError_t cub_call(void* storage, size_t& bytes, In* in, Out* out, size_t count, size_t results) {
    size_t needed = wrapcheck_device("storage") + results / 64;
    if (!storage) {
        bytes = needed;
        return cudaSuccess;
    }
    if (bytes < needed) wrapcheck_cannot("a call of cub with less storage than it may need");
    wrapcheck_writes(storage, bytes, "cub");
    wrapcheck_reads(in, count * sizeof(In));
    wrapcheck_writes(out, results * sizeof(Out), "cub");
    return cudaSuccess;
}
}

namespace cub {
#define __OVER_POINTERS(name, results)                                                                      \
    template <class In, class Out, class Count>                                                             \
    static cudaError_t name(void* storage, size_t& bytes, In in, Out out, Count count, cudaStream_t = 0) {  \
        if constexpr (std::is_pointer_v<In> && std::is_pointer_v<Out>)                                      \
            return wrapcheck::cub_call(storage, bytes, in, out, count, results);                            \
        else return WithIterators(count);                                                                   \
    }
__NO_BODY(WithIterators)
struct DeviceReduce {
    __OVER_POINTERS(Sum, 1) __OVER_POINTERS(Min, 1) __OVER_POINTERS(Max, 1)
    __MEMBER_WITH_NO_BODY(Reduce) __MEMBER_WITH_NO_BODY(ArgMin) __MEMBER_WITH_NO_BODY(ArgMax)
    __MEMBER_WITH_NO_BODY(ReduceByKey) __MEMBER_WITH_NO_BODY(TransformReduce)
};
struct DeviceScan {
    __OVER_POINTERS(InclusiveSum, count) __OVER_POINTERS(ExclusiveSum, count)
    __MEMBER_WITH_NO_BODY(InclusiveScan) __MEMBER_WITH_NO_BODY(ExclusiveScan)
};
struct DeviceRadixSort {
    __MEMBER_WITH_NO_BODY(SortKeys) __MEMBER_WITH_NO_BODY(SortKeysDescending)
    __MEMBER_WITH_NO_BODY(SortPairs) __MEMBER_WITH_NO_BODY(SortPairsDescending)
};
struct DeviceSegmentedRadixSort : DeviceRadixSort {};
struct DeviceSegmentedSort : DeviceRadixSort {};
struct DeviceMergeSort : DeviceRadixSort {};
struct DeviceSegmentedReduce {
    __MEMBER_WITH_NO_BODY(Sum) __MEMBER_WITH_NO_BODY(Min) __MEMBER_WITH_NO_BODY(Max)
    __MEMBER_WITH_NO_BODY(Reduce)
};
struct DeviceSelect { __MEMBER_WITH_NO_BODY(Flagged) __MEMBER_WITH_NO_BODY(If) __MEMBER_WITH_NO_BODY(Unique) };
struct DevicePartition : DeviceSelect {};
struct DeviceRunLengthEncode { __MEMBER_WITH_NO_BODY(Encode) __MEMBER_WITH_NO_BODY(NonTrivialRuns) };
struct DeviceHistogram { __MEMBER_WITH_NO_BODY(HistogramEven) __MEMBER_WITH_NO_BODY(HistogramRange) };
struct Sum {}; struct Min {}; struct Max {};

// The types below serve kernels. They are declared so that the host code around those compiles.
template <class Key, class Value> struct KeyValuePair { Key key; Value value; };
template <class, auto...> struct BlockReduce;
template <class, auto...> struct BlockScan;
template <class, auto...> struct BlockLoad;
template <class, auto...> struct BlockStore;
template <class, auto...> struct WarpReduce;
template <class, auto...> struct WarpScan;
}

namespace cooperative_groups {
struct thread_block; struct thread_group; struct coalesced_group; struct grid_group;
template <unsigned, class...> struct thread_block_tile;
}
namespace nvcuda::wmma {}
struct curandStateXORWOW; struct curandStatePhilox4_32_10;
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;
using curandGenerator_t = struct curandGenerator_st*;
struct __nv_fp8_e4m3 { unsigned char __x; };
struct __nv_fp8_e5m2 { unsigned char __x; };
using cuFloatComplex = float2;
using cuComplex = float2;
using cuDoubleComplex = double2;

namespace thrust {
struct policy { policy on(cudaStream_t) const { return {}; } };
inline constexpr policy device;
namespace cuda { inline constexpr policy par; }
template <class T> using device_ptr = T*;
template <class T> T* device_pointer_cast(T* pointer) { return pointer; }
template <class T> T* raw_pointer_cast(T* pointer) { return pointer; }
template <class T> struct complex;
template <class...> struct iterator_adaptor;
class iterator_core_access;
__NO_BODY(sort) __NO_BODY(stable_sort) __NO_BODY(sort_by_key) __NO_BODY(stable_sort_by_key) __NO_BODY(fill)
__NO_BODY(fill_n) __NO_BODY(sequence) __NO_BODY(copy) __NO_BODY(copy_n) __NO_BODY(transform)
__NO_BODY(inclusive_scan) __NO_BODY(exclusive_scan) __NO_BODY(for_each) __NO_BODY(gather) __NO_BODY(scatter)
}

// cuBLAS takes its sizes as `int`, so a call narrows them.
using cublasHandle_t = struct cublasContext*;
enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
inline cublasStatus_t cublasCreate(cublasHandle_t* made) { return *made = nullptr, CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
#define __BLAS(X, T)                                                                                        \
    cublasStatus_t cublas##X##scal(cublasHandle_t, int, const T*, T*, int);                                 \
    cublasStatus_t cublas##X##axpy(cublasHandle_t, int, const T*, const T*, int, T*, int);                  \
    cublasStatus_t cublas##X##dot(cublasHandle_t, int, const T*, int, const T*, int, T*);                   \
    cublasStatus_t cublas##X##gemv(cublasHandle_t, cublasOperation_t, int, int, const T*,                   \
                                   const T*, int, const T*, int, const T*, T*, int);                        \
    cublasStatus_t cublas##X##gemm(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,     \
                                   const T*, const T*, int, const T*, int, const T*, T*, int);
__BLAS(S, float) __BLAS(D, double)

enum cudaDataType_t {
    CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_8I, CUDA_C_32F, CUDA_C_64F, CUDA_R_32I = 10,
    CUDA_R_16BF = 14,
};
using cudaDataType = cudaDataType_t;
