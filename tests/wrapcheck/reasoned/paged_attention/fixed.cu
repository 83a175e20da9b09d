#include <cuda_fp16.h>
extern "C" __global__ void paged_attention(const int* table, const __half* cache, float* out, int pages, int page_stride) {
    int head = blockIdx.x, seq = blockIdx.y, lane = threadIdx.x;
    float sum = 0.0f;
    for (int p = 0; p < pages; ++p) {
        const __half* page = cache + (long long)table[seq * pages + p] * page_stride;
        for (int t = 0; t < 32; t += 8) sum += __half2float(page[head * 4096 + t * 128 + lane]);
    }
    out[(seq * 32 + head) * 128 + lane] = sum;
}
