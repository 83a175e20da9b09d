#include "cross.cuh"
#include "tiles.cuh"

// Each tensor is seen as [outer, 3, inner]. This is the flat index at which a vector starts.
__device__ int64_t start_of(int64_t vector, int64_t inner) {
    return vector / inner * (3 * inner) + vector % inner;
}

// c = a x b, for the `count` vectors from `base` on. Packs cut across vectors, so the block copies
// its tile to shared memory in packs, works on single elements there, and copies the result back.
__device__ void cross_tile(const T* a, const T* b, T* c, int64_t base, int count, int64_t inner) {
    int t = threadIdx.x;
    bool rows = inner > 1;  // the tile is xxx... yyy... zzz..., and otherwise xyzxyzxyz...
    bool packed = aligned(a) && aligned(b) && aligned(c) && (!rows || inner % PACK == 0);
    if (count < TILE || !packed) {  // one vector at a time, as in fixed.cu
        for (int v = t; v < count; v += THREADS)
            cross_one(a, b, c, start_of(base + v, inner), inner);
        return;
    }
    __shared__ Pack left[3][THREADS], right[3][THREADS];
    int64_t start = rows ? start_of(base + t * PACK, inner) : 3 * base + t * PACK;
    int64_t gap = rows ? inner : TILE;
    for (int j = 0; j < 3; j++) {
        left[j][t] = *reinterpret_cast<const Pack*>(a + start + j * gap);
        right[j][t] = *reinterpret_cast<const Pack*>(b + start + j * gap);
    }
    __syncthreads();
    T *p = reinterpret_cast<T*>(left), *q = reinterpret_cast<T*>(right);
    for (int k = 0; k < PACK; k++) {
        int v = k * THREADS + t;
        cross_one(p, q, p, rows ? v : 3 * v, rows ? TILE : 1);
    }
    __syncthreads();
    for (int j = 0; j < 3; j++)  // a streaming store: the cache need not keep it
        __stcs(reinterpret_cast<uint4*>(c + start + j * gap), reinterpret_cast<uint4&>(left[j][t]));
}

extern "C" __global__ void cross_forward(const T* x, const T* y, T* out,
                                         int64_t vectors, int64_t inner) {
    TILE_LOOP(base, vectors) cross_tile(x, y, out, base, in_tile(base, vectors), inner);
}

extern "C" __global__ void cross_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                                          int64_t vectors, int64_t inner) {
    TILE_LOOP(base, vectors) {
        cross_tile(y, dout, dx, base, in_tile(base, vectors), inner);
        cross_tile(dout, x, dy, base, in_tile(base, vectors), inner);
    }
}

// The launchers: one block for each tile of vectors.
void launch_forward(const T* x, const T* y, T* out, int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_forward<<<tiles_for(vectors), THREADS>>>(x, y, out, vectors, inner);
}

void launch_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                     int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_backward<<<tiles_for(vectors), THREADS>>>(x, y, dout, dx, dy, vectors, inner);
}
