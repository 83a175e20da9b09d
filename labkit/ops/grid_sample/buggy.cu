#include "edges.cuh"

// x is [batch, channels, height, width], grid [batch, points, 2], out [batch, channels, points].
// A thread takes one point. In every channel it blends the four pixels round that point.
extern "C" __global__ void sample_2d(const T* x, const T* grid, T* out,
                                     bool nearest, int padding, bool corners,
                                     int count, int points, int channels,
                                     int height, int width) {
    GRID_LOOP(int, i, count) {
        int image = i / points;
        int grid_offset = 2 * i;
        Math u = position(grid[grid_offset], width, nearest, padding, corners);
        Math v = position(grid[grid_offset + 1], height, nearest, padding, corners);
        int col = floor(u), row = floor(v);
        Math a = u - col, b = v - row;  // the shares of the next column and the next row
        bool left = inside(col, width), right = !nearest && inside(col + 1, width);
        bool top = inside(row, height), bottom = !nearest && inside(row + 1, height);

        int input_offset = image * channels * height * width;
        int output_base = image * channels * points;
        T* target = out + output_base + i % points;
        for (int c = 0; c < channels; c++) {
            Math upper = 0, lower = 0;
            if (top && left) upper += (1 - a) * Math(x[input_offset + row * width + col]);
            if (top && right) upper += a * Math(x[input_offset + row * width + col + 1]);
            if (bottom && left) lower += (1 - a) * Math(x[input_offset + (row + 1) * width + col]);
            if (bottom && right) lower += a * Math(x[input_offset + (row + 1) * width + col + 1]);
            *target = (1 - b) * upper + b * lower;
            input_offset += height * width;
            target += points;
        }
    }
}

// The launcher: one thread for each point of each image.
void launch(const T* x, const T* grid, T* out, bool nearest, int padding, bool corners,
            int64_t batch, int64_t points, int64_t channels,
            int64_t height, int64_t width, int64_t out_size) {
    if (out_size == 0) return;
    int point_count = batch * points;
    sample_2d<<<blocks_for(point_count), 512>>>(
        x, grid, out, nearest, padding, corners, point_count, points, channels, height, width);
}
