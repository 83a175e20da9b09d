// cooperative_groups: a block of 64 threads, and its tiles of 32 and 8.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

extern "C" __global__ void groups(const int* x, int* mirrored, int* warp_sums, int* tile_tops, int* positives) {
    __shared__ int staged[64];
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    auto tile = cg::tiled_partition<8>(block);
    int i = cg::this_grid().thread_rank(), v = x[i];
    staged[block.thread_rank()] = v;
    block.sync();
    mirrored[i] = staged[block.size() - 1 - block.thread_rank()];
    warp_sums[i] = cg::reduce(warp, v, cg::plus<int>());
    positives[i] = __popc(tile.ballot(v > 0));
    for (int gap = tile.size() / 2; gap > 0; gap /= 2) v = max(v, tile.shfl_xor(v, gap));
    tile_tops[i] = v;
}
