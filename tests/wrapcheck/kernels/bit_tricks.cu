// Bit intrinsics on <cstdint> types. Each thread writes 12 results.
#include <cstdint>

extern "C" __global__ void bit_tricks(const std::uint64_t* x, std::uint64_t* results) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    std::uint64_t v = x[i], *out = results + 12 * i;
    std::uint32_t low = v, high = v >> 32;
    out[0] = __popcll(v);
    out[1] = __clz(low);
    out[2] = __ffsll(v);
    out[3] = __brev(low);
    out[4] = __byte_perm(low, high, 0x0527);
    out[5] = __funnelshift_l(low, high, i);
    out[6] = __umul64hi(v, v);
    out[7] = __usad(low, high, 0);
    out[8] = v % (high | 1);
    out[9] = std::int64_t(std::int8_t(v) * std::int16_t(high));
    out[10] = __dp4a(low, high, 0u);
    out[11] = __mul24(low, high) + std::uint64_t(__mulhi(low, high));
}
