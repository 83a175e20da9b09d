// The atomic functions, for the types that CUDA gives each of them.
#define __SCOPES(define, name, ...) \
    define(name, __VA_ARGS__) define(name##_block, __VA_ARGS__) define(name##_system, __VA_ARGS__)
#define __UPDATE(name, _T, opcode, register, sign)                                                  \
    __BUILTIN _T name(_T* address, _T value) {                                                      \
        _T old;                                                                                     \
        asm volatile("atom." opcode " %0, [%1], %2;"                                                \
                     : "=" register(old) : "l"(address), register(sign value) : "memory");          \
        return old;                                                                                 \
    }
#define __SWAP(name, _T, opcode, register)                                                          \
    __BUILTIN _T name(_T* address, _T expected, _T value) {                                         \
        _T old;                                                                                     \
        asm volatile("atom." opcode " %0, [%1], %2, %3;"                                            \
                     : "=" register(old) : "l"(address), register(expected), register(value) : "memory"); \
        return old;                                                                                 \
    }
#define __ATOMIC(name, _T, opcode, register) __SCOPES(__UPDATE, name, _T, opcode, register, )
#define __ORDERED_ATOMICS(_T, type, bits, register)                                                 \
    __ATOMIC(atomicMin, _T, "min." type, register) __ATOMIC(atomicMax, _T, "max." type, register)   \
    __ATOMIC(atomicAnd, _T, "and." bits, register) __ATOMIC(atomicOr, _T, "or." bits, register)     \
    __ATOMIC(atomicXor, _T, "xor." bits, register)
#define __WORD_ATOMICS(_T, type, bits, register)                                                    \
    __ORDERED_ATOMICS(_T, type, bits, register) __ATOMIC(atomicAdd, _T, "add." type, register)      \
    __ATOMIC(atomicExch, _T, "exch." bits, register) __SCOPES(__SWAP, atomicCAS, _T, "cas." bits, register)

__WORD_ATOMICS(int, "s32", "b32", "r")
__WORD_ATOMICS(unsigned, "u32", "b32", "r")
__WORD_ATOMICS(unsigned long long, "u64", "b64", "l")
__ORDERED_ATOMICS(long long, "s64", "b64", "l")
__SCOPES(__UPDATE, atomicSub, int, "add.s32", "r", 0u -)
__SCOPES(__UPDATE, atomicSub, unsigned, "add.u32", "r", 0u -)
__ATOMIC(atomicInc, unsigned, "inc.u32", "r") __ATOMIC(atomicDec, unsigned, "dec.u32", "r")
__ATOMIC(atomicAdd, float, "add.f32", "f")
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600  // a source for older GPUs brings its own
__ATOMIC(atomicAdd, double, "add.f64", "d")
#endif
__ATOMIC(atomicExch, float, "exch.b32", "f")
__SWAP(atomicCAS, unsigned short, "cas.b16", "h")
