// phi::GPUContext, the questions about the device, and memory that is no tensor.
#pragma once

namespace phi {
using gpuStream_t = cudaStream_t;
using gpuError_t = cudaError_t;
using gpuDeviceProp = cudaDeviceProp;
using gpuMemcpyKind = cudaMemcpyKind;
constexpr auto gpuSuccess = cudaSuccess;
constexpr auto gpuMemcpyHostToDevice = cudaMemcpyHostToDevice, gpuMemcpyDeviceToHost = cudaMemcpyDeviceToHost;
constexpr auto gpuMemcpyDeviceToDevice = cudaMemcpyDeviceToDevice;

namespace backends::gpu {
class ScopedTensorDescriptor;
template <class T> T* RestoreHostMemIfCapturingCUDAGraph(T* memory, size_t) { return memory; }
inline int GetCurrentDeviceId() { return 0; }
inline int GetGPUComputeCapability(int) { return 10 * wrapcheck_device("major") + wrapcheck_device("minor"); }
inline int GetGPUMultiProcessors(int) { return wrapcheck_device("multiprocessors"); }
inline int GetGPUMaxThreadsPerMultiProcessor(int) { return wrapcheck_device("threads"); }
inline int GetGPUMaxThreadsPerBlock(int) { return 1024; }
inline std::array<unsigned, 3> GetGpuMaxGridDimSize(int) { return {INT_MAX, 65535, 65535}; }
inline const gpuDeviceProp& GetDeviceProperties(int) { return *new gpuDeviceProp; }
inline void GpuMemsetAsync(void* to, int byte, size_t count, gpuStream_t) { cudaMemset(to, byte, count); }
inline void GpuMemcpyAsync(void* to, const void* from, size_t count, gpuMemcpyKind kind, gpuStream_t) {
    cudaMemcpy(to, from, count, kind);
}
inline void GpuMemcpySync(void* to, const void* from, size_t count, gpuMemcpyKind kind) {
    cudaMemcpy(to, from, count, kind);
}
}

class DeviceContext {
public:
    Place place_;
    const Place& GetPlace() const { return place_; }
    void Wait() const {}
    template <class T> T* Alloc(DenseTensor* tensor, size_t requested = 0, bool = false) const {
        return (T*)tensor->allocate_(wrapcheck::type_of<T>, requested);
    }
    void* Alloc(DenseTensor* tensor, DataType type, size_t requested = 0) const {
        return tensor->allocate_(wrapcheck::Type(type), requested);
    }
    template <class T> T* HostAlloc(DenseTensor*, size_t = 0) const;
};
class CPUContext : public DeviceContext {};
class XPUContext;
class CustomContext;

class GPUContext : public DeviceContext {
public:
    gpuStream_t stream() const { return nullptr; }
    int GetComputeCapability() const { return backends::gpu::GetGPUComputeCapability(0); }
    int GetSMCount() const { return backends::gpu::GetGPUMultiProcessors(0); }
    int GetMaxPhysicalThreadCount() const {
        return GetSMCount() * backends::gpu::GetGPUMaxThreadsPerMultiProcessor(0);
    }
    int GetMaxThreadsPerBlock() const { return 1024; }
    std::array<unsigned, 3> GetCUDAMaxGridDimSize() const { return backends::gpu::GetGpuMaxGridDimSize(0); }
};
using KPDevice = GPUContext;

struct DeviceContextPool {
    static DeviceContextPool Instance() { return {}; }
    GPUContext* Get(const Place& place) const {
        if (place != Place()) wrapcheck_cannot("a launcher that uses the CPU's context");
        return new GPUContext;
    }
    GPUContext* GetByPlace(const Place& place) const { return Get(place); }
};

using StreamId = uint64_t;
struct Stream { explicit Stream(StreamId = 0) {} };
struct Allocation {
    void* pointer_;
    size_t size_;
    void* ptr() const { return pointer_; }
    size_t size() const { return size_; }
};
struct Allocator {
    struct Kept { void operator()(Allocation*) const {} };
    using AllocationPtr = std::unique_ptr<Allocation, Kept>;
};

namespace memory_utils {
inline Allocator::AllocationPtr Alloc(const Place& place, size_t size, const Stream& = Stream()) {
    if (place != Place()) wrapcheck_cannot("a launcher that allocates on the CPU");
    return Allocator::AllocationPtr(new Allocation{wrapcheck_allocate(size, wrapcheck::bytes), size});
}
inline void Copy(const Place&, void* to, const Place&, const void* from, size_t count, void* = nullptr) {
    wrapcheck_memcpy(to, from, count);
}
template <class> struct ThrustAllocator;
}
}
using phi::gpuError_t, phi::gpuStream_t;

template <> struct wrapcheck::object<phi::GPUContext> {
    using kind = kind::context;
    static phi::GPUContext read() { return {}; }
};

// Of the overloads for several devices, the launcher is the one for the GPU.
namespace wrapcheck {
template <class R, class... P>
constexpr auto chosen(R (*launcher)(const phi::GPUContext&, P...)) { return launcher; }
}
