// Vector loads and stores of floats, bytes and 64-bit integers.
extern "C" __global__ void vectors(const float4* __restrict__ x, const uchar4* pixels, float4* y,
                                   uchar4* swapped, longlong2* pairs, float a, int quads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= quads) return;
    float4 u = __ldg(x + i), v = y[i];
    y[i] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
    uchar4 p = pixels[i];
    swapped[i] = make_uchar4(p.z, p.y, p.x, 255 - p.w);
    pairs[i] = make_longlong2(pairs[i].y, pairs[i].x);
}
