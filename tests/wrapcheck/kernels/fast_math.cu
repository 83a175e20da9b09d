// The fast intrinsics, and conversions in each rounding mode.
extern "C" __global__ void fast_math(const float* x, float* results, int* wholes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i];
    float values[] = {__expf(v), __logf(fabsf(v)), __sinf(v), __fdividef(1.0f, v), __saturatef(v), copysignf(2.0f, v)};
    int rounded[] = {__float2int_rn(v), __float2int_rd(v), __float2int_ru(v), (int)v, (int)lroundf(v), isinf(v * 1e38f)};
    for (int k = 0; k < 6; ++k) {
        results[6 * i + k] = values[k];
        wholes[6 * i + k] = rounded[k];
    }
}
