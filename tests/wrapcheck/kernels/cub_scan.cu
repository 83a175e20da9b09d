// cub's block and warp collectives, in blocks of 64 threads.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

struct Larger {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

extern "C" __global__ void cub_scan(const int* x, int* before, float* tops, long long* running, int* warp_sums) {
    using BlockScan = cub::BlockScan<int, 64>;
    using BlockReduce = cub::BlockReduce<float, 64>;
    using WarpScan = cub::WarpScan<long long>;
    using WarpReduce = cub::WarpReduce<int>;
    __shared__ BlockScan::TempStorage block_scan;
    __shared__ BlockReduce::TempStorage block_reduce;
    __shared__ WarpScan::TempStorage warp_scan[2];
    __shared__ WarpReduce::TempStorage warp_reduce[2];
    int i = blockIdx.x * 64 + threadIdx.x, warp = threadIdx.x / 32;
    BlockScan(block_scan).ExclusiveSum(x[i], before[i]);
    float top = BlockReduce(block_reduce).Reduce((float)x[i], Larger());
    if (threadIdx.x == 0) tops[blockIdx.x] = top;
    WarpScan(warp_scan[warp]).InclusiveSum(x[i], running[i]);
    int sum = WarpReduce(warp_reduce[warp]).Sum(x[i]);
    if (i % 32 == 0) warp_sums[i / 32] = sum;
}
