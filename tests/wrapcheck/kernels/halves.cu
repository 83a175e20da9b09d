// half, half2 and bfloat16, two elements a thread.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void halves(const __half2* x, const __nv_bfloat162* w, __half2* affine, __half* gated,
                                  __nv_bfloat162* squares, __nv_bfloat16* mixed, int pairs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs) return;
    __half2 v = x[i];
    affine[i] = __hfma2(v, __float2half2_rn(3.0f), __lowhigh2highlow(v));
    __half low = __low2half(v), high = __high2half(v);
    gated[2 * i] = low > high ? low - high : __habs(low * high);
    gated[2 * i + 1] = high / (__float2half(1.0f) + hexp(-low));
    squares[i] = __hmul2(w[i], w[i]);
    float2 wide = __bfloat1622float2(w[i]);
    mixed[i] = __hadd(__float2bfloat16(wide.x * __half2float(low)), __high2bfloat16(w[i]));
}
