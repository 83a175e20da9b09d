#include "edges.cuh"

// x is [batch, channels, depth, height, width] and grid [batch, points, 3]: a batch of volumes.
// A thread takes one point. In every channel it blends four pixels from each of two layers.
extern "C" __global__ void sample_3d(const T* x, const T* grid, T* out,
                                     bool nearest, int padding, bool corners,
                                     int count, int points, int channels,
                                     int depth, int height, int width) {
    GRID_LOOP(int, i, count) {
        int volume = i / points;
        int grid_offset = 3 * i;
        Math u = position(grid[grid_offset], width, nearest, padding, corners);
        Math v = position(grid[grid_offset + 1], height, nearest, padding, corners);
        Math w = position(grid[grid_offset + 2], depth, nearest, padding, corners);
        int col = floor(u), row = floor(v), front = floor(w);
        Math a = u - col, b = v - row, d = w - front;  // the shares of the next column, row, layer
        bool left = inside(col, width), right = !nearest && inside(col + 1, width);
        bool top = inside(row, height), bottom = !nearest && inside(row + 1, height);
        int first = inside(front, depth) ? front : front + 1;
        int last = !nearest && inside(front + 1, depth) ? front + 1 : front;

        int volume_offset = volume * channels * depth * height * width;
        int output_base = volume * channels * points;
        const T* source = x + volume_offset;
        T* target = out + output_base + i % points;
        for (int c = 0; c < channels; c++) {
            Math sum = 0;
            for (int layer = first; layer <= last; layer++) {
                Math upper = 0, lower = 0;
                int line = layer * height + row;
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
            int64_t depth, int64_t height, int64_t width, int64_t out_size) {
    if (out_size == 0) return;
    int point_count = batch * points;
    sample_3d<<<blocks_for(point_count), 512>>>(
        x, grid, out, nearest, padding, corners, point_count, points, channels, depth, height, width);
}
