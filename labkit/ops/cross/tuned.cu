#include "cross.cuh"
#include "tiles.cuh"

// Each tensor is seen as [outer, 3, inner]. This is the flat index at which a vector starts.
__device__ int64_t start_of(int64_t vector, int64_t inner) {
    return vector / inner * (3 * inner) + vector % inner;
}

// A block has three warps, and each thread moves one pack of each tensor. So a tile is small, and many
// are in flight at once.
constexpr int WARP = 32;
constexpr int VECTORS = WARP * PACK;  // in a tile

// c = a x b, for the vectors of the tile at `base`. Packs cut across vectors, so the block copies its tile
// to shared memory. There the first warp takes three packs to a thread, which hold PACK whole vectors.
__device__ void cross_tile(const T* a, const T* b, T* c, int64_t base, int64_t vectors, int64_t inner) {
    int t = threadIdx.x, count = vectors - base < VECTORS ? int(vectors - base) : VECTORS;
    bool rows = inner > 1;  // the tile is xxx... yyy... zzz..., and otherwise xyzxyzxyz...
    bool packed = aligned(a) && aligned(b) && aligned(c) && (!rows || inner % PACK == 0);
    if (count < VECTORS || !packed) {  // one vector at a time, as in fixed.cu
        for (int v = t; v < count; v += 3 * WARP)
            cross_one(a, b, c, start_of(base + v, inner), inner);
        return;
    }
    __shared__ Pack left[3 * WARP], right[3 * WARP];
    int64_t start = rows ? start_of(base + t % WARP * PACK, inner) + t / WARP * inner : 3 * base + t * PACK;
    left[t] = *reinterpret_cast<const Pack*>(a + start);
    right[t] = *reinterpret_cast<const Pack*>(b + start);
    __syncthreads();
    if (t < WARP) {
        Pack p[3], q[3];
        T *u = reinterpret_cast<T*>(p), *w = reinterpret_cast<T*>(q);
        int first = rows ? t : 3 * t, gap = rows ? WARP : 1;
        for (int j = 0; j < 3; j++) p[j] = left[first + j * gap], q[j] = right[first + j * gap];
        // Two loops, because p and q stay in registers only if each index is a constant.
        if (rows) for (int k = 0; k < PACK; k++) cross_one(u, w, u, k, PACK);
        else for (int k = 0; k < PACK; k++) cross_one(u, w, u, 3 * k, 1);
        for (int j = 0; j < 3; j++) left[first + j * gap] = p[j];
    }
    __syncthreads();
    // A streaming store: the cache need not keep it.
    __stcs(reinterpret_cast<uint4*>(c + start), reinterpret_cast<const uint4&>(left[t]));
}

#define EACH_TILE(base, vectors)                                         \
    for (int64_t base = int64_t(blockIdx.x) * VECTORS; base < (vectors); \
         base += int64_t(gridDim.x) * VECTORS)

extern "C" __global__ void cross_forward(const T* x, const T* y, T* out,
                                         int64_t vectors, int64_t inner) {
    EACH_TILE(base, vectors) cross_tile(x, y, out, base, vectors, inner);
}

extern "C" __global__ void cross_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                                          int64_t vectors, int64_t inner) {
    EACH_TILE(base, vectors) {
        cross_tile(y, dout, dx, base, vectors, inner);
        cross_tile(dout, x, dy, base, vectors, inner);
    }
}

// The launchers: one block for each tile of vectors.
void launch_forward(const T* x, const T* y, T* out, int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_forward<<<tiles_for(vectors, VECTORS), 3 * WARP>>>(x, y, out, vectors, inner);
}

void launch_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                     int64_t numel, int64_t inner) {
    if (numel == 0) return;
    int64_t vectors = numel / 3;
    cross_backward<<<tiles_for(vectors, VECTORS), 3 * WARP>>>(x, y, dout, dx, dy, vectors, inner);
}
