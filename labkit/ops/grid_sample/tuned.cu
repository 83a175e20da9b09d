#include "edges_fixed.cuh"
#include "tiles.cuh"

constexpr int GROUP = 16;  // channels to a thread, unrolled so that many reads run at once

// A pixel's value. For float, a hint makes the L2 cache fetch the whole 128 bytes around it.
template <class Number> __device__ inline Math fetch(const Number* pixel) { return *pixel; }
__device__ inline float fetch(const float* pixel) {
    float value;
    asm volatile("ld.global.nc.L2::128B.f32 %0, [%1];" : "=f"(value) : "l"(pixel));
    return value;
}

// x is [batch, channels, height, width], grid [batch, points, 2], out [batch, channels, points].
// A thread takes one point in one group of channels. Where a channel starts always has 64 bits.
// Index is only for a pixel inside one channel, so it is int for any batch of ordinary images.
template <class Index>
__global__ void __launch_bounds__(THREADS, 4) sample_2d(
        const T* __restrict__ x, const T* __restrict__ grid, T* __restrict__ out,
        bool nearest, int padding, bool corners,
        int64_t count, int64_t points, int64_t channels, Index height, Index width) {
    int64_t groups = (channels + GROUP - 1) / GROUP, pixels = int64_t(height) * width;
    GRID_LOOP(int64_t, i, count) {
        int64_t image = i / points / groups, point = i % points;
        int64_t first = i / points % groups * GROUP;  // this thread's first channel
        const T* pair = grid + 2 * (image * points + point);
        Math across = pair[0], down = pair[1];
        Math u = position(across, width, nearest, padding, corners);
        Math v = position(down, height, nearest, padding, corners);
        Index col = floor(u), row = floor(v);
        Math a = u - col, b = v - row;  // the shares of the next column and the next row
        bool left = inside(col, width), right = !nearest && inside(col + 1, width);
        bool top = inside(row, height), bottom = !nearest && inside(row + 1, height);
        Index pixel = (left || right) && (top || bottom) ? row * width + col : 0;

        const T* source = x + (image * channels + first) * pixels + pixel;
        T* target = out + (image * channels + first) * points + point;
        auto blend = [&](const T* upper) {
            const T* lower = upper + width;
            Math p = top && left ? fetch(upper) : 0, q = top && right ? fetch(upper + 1) : 0;
            Math r = bottom && left ? fetch(lower) : 0, s = bottom && right ? fetch(lower + 1) : 0;
            return (1 - b) * ((1 - a) * p + a * q) + b * ((1 - a) * r + a * s);
        };
        int own = channels - first < GROUP ? int(channels - first) : GROUP;
        if (own == GROUP) {
#pragma unroll
            for (int c = 0; c < GROUP; c++, source += pixels, target += points)
                *target = blend(source);
        } else {
#pragma unroll 1
            for (int c = 0; c < own; c++, source += pixels, target += points)
                *target = blend(source);
        }
    }
}

// The launcher: one thread for each point of each group of channels.
void launch(const T* x, const T* grid, T* out, bool nearest, int padding, bool corners,
            int64_t batch, int64_t points, int64_t channels,
            int64_t height, int64_t width, int64_t out_size) {
    if (out_size == 0) return;
    int64_t count = batch * ((channels + GROUP - 1) / GROUP) * points;
    if (height * width <= INT_MAX)
        sample_2d<int><<<tiles_for(count, THREADS), THREADS>>>(
            x, grid, out, nearest, padding, corners, count, points, channels, height, width);
    else
        sample_2d<int64_t><<<tiles_for(count, THREADS), THREADS>>>(
            x, grid, out, nearest, padding, corners, count, points, channels, height, width);
}
