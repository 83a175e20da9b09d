#include <cuda_fp16.h>
extern "C" __global__ void philox_dropout(__half* x, size_t n, unsigned long long seed, unsigned threshold) {
    size_t i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint4 c = make_uint4(i, i >> 32, 0, 0);
    uint2 k = make_uint2(seed, seed >> 32);
    for (int round = 0; round < 10; ++round) {
        c = make_uint4(__umulhi(0xCD9E8D57u, c.z) ^ c.y ^ k.x, 0xCD9E8D57u * c.z,
                       __umulhi(0xD2511F53u, c.x) ^ c.w ^ k.y, 0xD2511F53u * c.x);
        k.x += 0x9E3779B9u, k.y += 0xBB67AE85u;
    }
    if (c.x < threshold) x[i] = __float2half(0.0f);
}
