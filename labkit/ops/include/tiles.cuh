// What the tuned kernels share. A block takes one tile of a tensor at a time, and each of its
// threads takes one pack. Where a tile starts needs 64 bits; a place inside it fits in an int.
#pragma once
#include "labkit.cuh"

constexpr int THREADS = 256;
constexpr int PACK = 16 / sizeof(T);  // the elements in 16 bytes, which one instruction can move
constexpr int TILE = THREADS * PACK;

struct alignas(16) Pack { T at[PACK]; };

#define TILE_LOOP(base, n) \
    for (int64_t base = int64_t(blockIdx.x) * TILE; base < (n); base += int64_t(gridDim.x) * TILE)

// How many of n items lie in the tile at `base`. It narrows only what it has seen to be small.
__device__ inline int in_tile(int64_t base, int64_t n) {
    return n <= base ? 0 : n - base < TILE ? int(n - base) : TILE;
}

// A 16-byte access must start at a multiple of 16, which a sliced view need not.
__device__ inline bool aligned(const T* pointer) {
    return reinterpret_cast<unsigned long long>(pointer) % 16 == 0;
}

// The pack at element i of a tile of `count` elements. Past the end it holds zeros.
__device__ inline Pack load(const T* tile, int i, int count) {
    if (i + PACK <= count && aligned(tile)) return *reinterpret_cast<const Pack*>(tile + i);
    Pack pack;
    for (int k = 0; k < PACK; k++) pack.at[k] = i + k < count ? tile[i + k] : T(0);
    return pack;
}

__device__ inline void store(T* tile, int i, int count, const Pack& pack) {
    if (i + PACK <= count && aligned(tile)) {
        *reinterpret_cast<Pack*>(tile + i) = pack;
        return;
    }
    for (int k = 0; k < PACK; k++)
        if (i + k < count) tile[i + k] = pack.at[k];
}

// A block for each tile, up to the limit on a grid.
inline int tiles_for(int64_t n, int tile = TILE) {
    int64_t needed = (n + tile - 1) / tile;
    return needed < INT_MAX ? needed : INT_MAX;
}
