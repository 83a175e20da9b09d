// CUDA's runtime. wrapcheck/interp/runtime.py answers the calls that have no body here.
#pragma once

enum cudaError {
    cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2,
    cudaErrorInvalidConfiguration = 9, cudaErrorInvalidDevice = 101, cudaErrorNotReady = 600,
    cudaErrorNotSupported = 801, cudaErrorUnknown = 999,
};
using cudaError_t = cudaError;
using cudaEvent_t = struct CUevent_st*;
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDisableTiming 2
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
enum cudaMemcpyKind {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault,
};

namespace wrapcheck {
// The types of elements, numbered as in wrapcheck/model/host_call.py. That is also how PyTorch numbers them.
enum Type : int {
    bytes = -1, uint8, int8, int16, int32, int64, float16, float32, float64, boolean = 11, bfloat16 = 15,
    float8_e5m2 = 23, float8_e4m3fn, uint16 = 27, uint32, uint64,
};
}

extern "C" {
// What `kernel<<<...>>>(...)` becomes: see frontend/linking.py.
void wrapcheck_configure(unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t shared);
void wrapcheck_opt_in();
void* wrapcheck_allocate(size_t count, wrapcheck::Type type);
void wrapcheck_release(const void* pointer);
void wrapcheck_memset(void* pointer, int byte, size_t count);
void wrapcheck_memcpy(void* to, const void* from, size_t count, cudaMemcpyKind = cudaMemcpyDefault);
// A library reads these bytes, or writes them with values that are not worked out.
void wrapcheck_reads(const void* pointer, size_t count);
void wrapcheck_writes(void* pointer, size_t count, const char* library, bool with_gaps = false);
// Sets every element of a tensor.
void wrapcheck_fill_integer(void* pointer, size_t count, long long value);
void wrapcheck_fill_real(void* pointer, size_t count, double value);
void wrapcheck_uses(long long value);
int wrapcheck_device(const char* property);
}

extern "C" __BUILTIN int cudaConfigureCall(dim3 grid, dim3 block, size_t shared, cudaStream_t) {
#ifndef __CUDA_ARCH__
    wrapcheck_configure(grid.x, grid.y, grid.z, block.x, block.y, block.z, shared);
#endif
    return 0;
}
extern "C" int cudaSetupArgument(const void*, size_t, size_t), cudaLaunch(const void*);

// A refused launch or a fault is a finding in itself, so no check of an error code ever has one to see.
#define __CALL inline __attribute__((always_inline, nodebug)) cudaError_t
#define __SUCCEEDS(name) template <class... Any> __CALL name(Any...) { return cudaSuccess; }
#define __CREATES(name)                                                                                     \
    template <class Handle, class... Any>                                                                   \
    __CALL name(Handle* made, Any...) { return *made = Handle(), cudaSuccess; }
__SUCCEEDS(cudaGetLastError) __SUCCEEDS(cudaPeekAtLastError) __SUCCEEDS(cudaDeviceSynchronize)
__SUCCEEDS(cudaStreamSynchronize) __SUCCEEDS(cudaStreamDestroy) __SUCCEEDS(cudaSetDevice)
__SUCCEEDS(cudaEventRecord) __SUCCEEDS(cudaEventSynchronize) __SUCCEEDS(cudaEventDestroy)
__SUCCEEDS(cudaStreamWaitEvent)
__CREATES(cudaGetDevice) __CREATES(cudaStreamCreate) __CREATES(cudaStreamCreateWithFlags)
__CREATES(cudaEventCreate) __CREATES(cudaEventCreateWithFlags)
#define cudaFuncSetAttribute(...) (wrapcheck_opt_in(), cudaSuccess)
#define cudaFuncSetCacheConfig(...) cudaSuccess
__BUILTIN const char* cudaGetErrorString(cudaError_t) { return "a CUDA error"; }
__BUILTIN const char* cudaGetErrorName(cudaError_t) { return "a CUDA error"; }

// Memory.
template <class T> __CALL cudaMalloc(T** made, size_t count) {
    return *made = (T*)wrapcheck_allocate(count, wrapcheck::bytes), cudaSuccess;
}
template <class T>
__CALL cudaMallocAsync(T** made, size_t count, cudaStream_t) { return cudaMalloc(made, count); }
template <class T>
__CALL cudaMallocManaged(T** made, size_t count, unsigned = 1) { return cudaMalloc(made, count); }
__CALL cudaFree(void* pointer) { return wrapcheck_release(pointer), cudaSuccess; }
__CALL cudaFreeAsync(void* pointer, cudaStream_t) { return cudaFree(pointer); }
__CALL cudaMemset(void* to, int byte, size_t count) { return wrapcheck_memset(to, byte, count), cudaSuccess; }
__CALL cudaMemsetAsync(void* to, int byte, size_t count, cudaStream_t = 0) {
    return cudaMemset(to, byte, count);
}
__CALL cudaMemcpy(void* to, const void* from, size_t count, cudaMemcpyKind kind) {
    return wrapcheck_memcpy(to, from, count, kind), cudaSuccess;
}
__CALL cudaMemcpyAsync(void* to, const void* from, size_t count, cudaMemcpyKind kind, cudaStream_t = 0) {
    return cudaMemcpy(to, from, count, kind);
}

// Questions about the device. The limits that are written here are those of every current GPU.
struct cudaDeviceProp {
    int major = wrapcheck_device("major"), minor = wrapcheck_device("minor");
    int multiProcessorCount = wrapcheck_device("multiprocessors");
    int maxThreadsPerMultiProcessor = wrapcheck_device("threads");
    int regsPerMultiprocessor = wrapcheck_device("registers"), regsPerBlock = regsPerMultiprocessor;
    size_t sharedMemPerBlockOptin = wrapcheck_device("shared"), sharedMemPerBlock = 48 * 1024;
    size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + 1024;
    int warpSize = 32, maxThreadsPerBlock = 1024;
    int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
    char name[16] = "NVIDIA GPU";
};
__CALL cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
    return new (properties) cudaDeviceProp, cudaSuccess;
}
__CALL cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }

#define __ATTRIBUTES(action)                                                                                \
    action(ComputeCapabilityMajor, major) action(ComputeCapabilityMinor, minor)                             \
    action(WarpSize, warpSize) action(MultiProcessorCount, multiProcessorCount)                             \
    action(MaxThreadsPerBlock, maxThreadsPerBlock)                                                          \
    action(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)                                        \
    action(MaxRegistersPerBlock, regsPerBlock)                                                              \
    action(MaxRegistersPerMultiprocessor, regsPerMultiprocessor)                                            \
    action(MaxSharedMemoryPerBlock, sharedMemPerBlock)                                                      \
    action(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)                                            \
    action(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor)                                    \
    action(MaxBlockDimX, maxThreadsDim[0]) action(MaxBlockDimY, maxThreadsDim[1])                           \
    action(MaxBlockDimZ, maxThreadsDim[2]) action(MaxGridDimX, maxGridSize[0])                              \
    action(MaxGridDimY, maxGridSize[1]) action(MaxGridDimZ, maxGridSize[2])
#define __NAME(name, member) cudaDevAttr##name,
#define __ANSWER(name, member) if (attribute == cudaDevAttr##name) *value = properties.member;
enum cudaDeviceAttr { __ATTRIBUTES(__NAME) };
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
    cudaDeviceProp properties;
    __ATTRIBUTES(__ANSWER)
    return cudaSuccess;
}
#undef __NAME
