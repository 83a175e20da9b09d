#include <cuda_fp16.h>
#define FOR_EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
extern "C" __global__ void unfold_patches(const __half* image, __half* columns, int n, int height, int width) {
    FOR_EACH(i, n) {
        int x = i % width, y = i / width % height, c = i / width / height;
        __half* out = columns + ((long long)c * 9 * height + y) * width + x;
        for (int dy = -1; dy <= 1; ++dy)
            for (int dx = -1; dx <= 1; ++dx) {
                bool inside = y + dy >= 0 && y + dy < height && x + dx >= 0 && x + dx < width;
                *out = inside ? image[i + dy * width + dx] : __float2half(0.0f);
                out += height * width;
            }
    }
}
