// A thread's place, and all that threads do together.

// `threadIdx.x` is a property, so that it reads a register and no memory.
#define __AXIS(register, axis)                                             \
    static __BUILTIN unsigned __##axis() {                                 \
        unsigned value;                                                    \
        asm("mov.u32 %0, %%" #register "." #axis ";" : "=r"(value));       \
        return value;                                                      \
    }                                                                      \
    __declspec(property(get = __##axis)) unsigned axis;
#define __PLACE(name, register)                                            \
    struct __##name {                                                      \
        __AXIS(register, x) __AXIS(register, y) __AXIS(register, z)        \
        __BUILTIN operator uint3() const { return {x, y, z}; }             \
        __BUILTIN operator dim3() const { return {x, y, z}; }              \
    };                                                                     \
    static __device__ const __##name name = {};
__PLACE(threadIdx, tid) __PLACE(blockIdx, ctaid) __PLACE(blockDim, ntid) __PLACE(gridDim, nctaid)
constexpr int __warp_size = 32;

// clang has __syncthreads itself.
__BUILTIN void __syncwarp(unsigned mask = ~0u) { asm volatile("bar.warp.sync %0;" ::"r"(mask) : "memory"); }
__BUILTIN void __threadfence() { asm volatile("membar.gl;" ::: "memory"); }
__BUILTIN void __threadfence_block() { __threadfence(); }
__BUILTIN void __threadfence_system() { __threadfence(); }
__BUILTIN void __nanosleep(unsigned) {}

// `code` reads the predicate p, and sets either %0 or p.
#define __POLL(code, ...)                                                                          \
    unsigned result;                                                                               \
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; " code " }" : "=r"(result) : __VA_ARGS__ : "memory"); \
    return result;
#define __AS_INT "selp.s32 %0, 1, 0, p;"
__BUILTIN int __syncthreads_count(int vote) { __POLL("bar.red.popc.u32 %0, 0, p;", "r"(vote)) }
__BUILTIN int __syncthreads_and(int vote) { __POLL("bar.red.and.pred p, 0, p;" __AS_INT, "r"(vote)) }
__BUILTIN int __syncthreads_or(int vote) { __POLL("bar.red.or.pred p, 0, p;" __AS_INT, "r"(vote)) }
#define __VOTE(type, name, code) \
    __BUILTIN type name(unsigned mask, int vote) { __POLL(code, "r"(vote), "r"(mask)) }
__VOTE(unsigned, __ballot_sync, "vote.sync.ballot.b32 %0, p, %2;")
__VOTE(int, __all_sync, "vote.sync.all.pred p, p, %2;" __AS_INT)
__VOTE(int, __any_sync, "vote.sync.any.pred p, p, %2;" __AS_INT)
__VOTE(int, __uni_sync, "vote.sync.uni.pred p, p, %2;" __AS_INT)

__BUILTIN unsigned __activemask() {
    unsigned mask;
    asm volatile("activemask.b32 %0;" : "=r"(mask));
    return mask;
}

// PTX takes the width as a mask of segments, above the last lane that may be read.
#define __SHUFFLE(_T, name, mode, last)                                                            \
    __BUILTIN _T name(unsigned mask, _T value, int lane, int width = 32) {                         \
        unsigned bounds = (32u - width) << 8 | last;                                               \
        if constexpr (sizeof(_T) == 4)                                                             \
            asm volatile("shfl.sync." mode ".b32 %0, %0, %1, %2, %3;"                              \
                         : "+r"(value) : "r"(lane), "r"(bounds), "r"(mask));                       \
        else                                                                                       \
            asm volatile("{ .reg .b32 low, high; mov.b64 {low, high}, %0;"                         \
                         "shfl.sync." mode ".b32 low, low, %1, %2, %3;"                            \
                         "shfl.sync." mode ".b32 high, high, %1, %2, %3; mov.b64 %0, {low, high}; }" \
                         : "+l"(value) : "r"(lane), "r"(bounds), "r"(mask));                       \
        return value;                                                                              \
    }
#define __ACROSS_LANES(_T, bits, register)                                                         \
    __SHUFFLE(_T, __shfl_sync, "idx", 31) __SHUFFLE(_T, __shfl_up_sync, "up", 0)                   \
    __SHUFFLE(_T, __shfl_down_sync, "down", 31) __SHUFFLE(_T, __shfl_xor_sync, "bfly", 31)         \
    __BUILTIN unsigned __match_any_sync(unsigned mask, _T value) {                                 \
        asm volatile("match.any.sync." bits " %0, %1, %0;" : "+r"(mask) : register(value));        \
        return mask;                                                                               \
    }                                                                                              \
    __BUILTIN unsigned __match_all_sync(unsigned mask, _T value, int* agree) {                     \
        asm volatile("match.all.sync." bits " %0, %1, %0;" : "+r"(mask) : register(value));        \
        *agree = mask != 0;                                                                        \
        return mask;                                                                               \
    }
__ACROSS_LANES(int, "b32", "r") __ACROSS_LANES(unsigned, "b32", "r") __ACROSS_LANES(float, "b32", "r")
__ACROSS_LANES(long long, "b64", "l") __ACROSS_LANES(unsigned long long, "b64", "l")
__ACROSS_LANES(double, "b64", "l")
#if __SIZEOF_LONG__ == 8
__ACROSS_LANES(long, "b64", "l") __ACROSS_LANES(unsigned long, "b64", "l")
#else
__ACROSS_LANES(long, "b32", "r") __ACROSS_LANES(unsigned long, "b32", "r")
#endif

#if __CUDA_ARCH__ >= 800
#define __REDUCE(_T, name, type)                                                                   \
    __BUILTIN _T __reduce_##name##_sync(unsigned mask, _T value) {                                 \
        asm volatile("redux.sync." #name "." type " %0, %0, %1;" : "+r"(value) : "r"(mask));       \
        return value;                                                                              \
    }
__REDUCE(int, add, "s32") __REDUCE(int, min, "s32") __REDUCE(int, max, "s32")
__REDUCE(unsigned, add, "u32") __REDUCE(unsigned, min, "u32") __REDUCE(unsigned, max, "u32")
__REDUCE(unsigned, and, "b32") __REDUCE(unsigned, or, "b32") __REDUCE(unsigned, xor, "b32")
#endif
