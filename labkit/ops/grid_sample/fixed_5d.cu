#include "edges_fixed.cuh"

// x is [batch, channels, depth, height, width] and grid [batch, points, 3]: a batch of volumes.
// A thread takes one point. In every channel it blends four pixels from each of two layers.
template <class Index>
__global__ void sample_3d(const T* x, const T* grid, T* out,
                          bool nearest, int padding, bool corners,
                          Index count, Index points, Index channels,
                          Index depth, Index height, Index width) {
    GRID_LOOP(Index, i, count) {
        Index volume = i / points;
        Index grid_offset = 3 * i;
        Math u = position(grid[grid_offset], width, nearest, padding, corners);
        Math v = position(grid[grid_offset + 1], height, nearest, padding, corners);
        Math w = position(grid[grid_offset + 2], depth, nearest, padding, corners);
        Index col = floor(u), row = floor(v), front = floor(w);
        Math a = u - col, b = v - row, d = w - front;  // the shares of the next column, row, layer
        bool left = inside(col, width), right = !nearest && inside(col + 1, width);
        bool top = inside(row, height), bottom = !nearest && inside(row + 1, height);
        Index first = inside(front, depth) ? front : front + 1;
        Index last = !nearest && inside(front + 1, depth) ? front + 1 : front;

        Index volume_offset = volume * channels * depth * height * width;
        Index output_base = volume * channels * points;
        const T* source = x + volume_offset;
        T* target = out + output_base + i % points;
        for (Index c = 0; c < channels; c++) {
            Math sum = 0;
            for (Index layer = first; layer <= last; layer++) {
                Math upper = 0, lower = 0;
                Index line = layer * height + row;
                if (top && left) upper += (1 - a) * Math(source[line * width + col]);
                if (top && right) upper += a * Math(source[line * width + col + 1]);
                if (bottom && left) lower += (1 - a) * Math(source[(line + 1) * width + col]);
                if (bottom && right) lower += a * Math(source[(line + 1) * width + col + 1]);
                sum += (layer == front ? 1 - d : d) * ((1 - b) * upper + b * lower);
            }
            *target = sum;
            source += depth * height * width;
            target += points;
        }
    }
}

// The launcher: one thread for each point of each volume.
void launch(const T* x, const T* grid, T* out, bool nearest, int padding, bool corners,
            int64_t batch, int64_t points, int64_t channels,
            int64_t depth, int64_t height, int64_t width,
            int64_t x_size, int64_t grid_size, int64_t out_size) {
    if (out_size == 0) return;
    int64_t count = batch * points;
    bool fits = x_size <= INT_MAX && grid_size <= INT_MAX && out_size <= INT_MAX;
    if (fits)
        sample_3d<int><<<blocks_for(count), 512>>>(
            x, grid, out, nearest, padding, corners, count, points, channels, depth, height, width);
    else
        sample_3d<int64_t><<<blocks_for(count), 512>>>(
            x, grid, out, nearest, padding, corners, count, points, channels, depth, height, width);
}
