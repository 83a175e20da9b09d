// Shuffles, votes and matches, by whole warps and by half a warp. Each thread writes 10 results.
extern "C" __global__ void warp_tools(const int* x, int* results) {
    const unsigned all = 0xffffffffu;
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % warpSize;
    int* out = results + 10 * i;
    int v = x[i], running = v;
    for (int gap = 1; gap < 32; gap *= 2) {
        int below = __shfl_up_sync(all, running, gap);
        if (lane >= gap) running += below;
    }
    out[0] = running;
    out[1] = __shfl_sync(all, v, 3, 8);
    out[2] = __shfl_down_sync(all, v, 5);
    out[3] = __shfl_xor_sync(all, (long long)v << 32, 1) >> 32;
    out[4] = __ballot_sync(all, v > 0);
    out[5] = __any_sync(all, v > 95) != 0;
    out[6] = __all_sync(all, v > -95) != 0;
    out[7] = __match_any_sync(all, v & 3);
    int agree;
    __match_all_sync(all, i / 48, &agree);
    out[8] = agree != 0;
    __syncwarp();
    if (lane < 16) out[9] = __popc(__ballot_sync(0xffffu, v & 1));
}
