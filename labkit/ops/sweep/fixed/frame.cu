#include "labkit.cuh"

// Cuts each row of x into frames of `width` elements, `hop` apart: out is [rows, width, frames].
extern "C" __global__ void frame(const T* x, T* out, int64_t items,
                                 size_t pitch, size_t frames, size_t width, size_t hop) {
    GRID_LOOP(size_t, i, items) {
        size_t row = i / (width * frames), rest = i % (width * frames);
        out[i] = x[row * pitch + rest % frames * hop + rest / frames];
    }
}

// Each element of dx sums dout over the frames that hold it.
extern "C" __global__ void frame_grad(const T* dout, T* dx, int64_t items,
                                      size_t pitch, size_t frames, size_t width, size_t hop) {
    GRID_LOOP(size_t, i, items) {
        size_t row = i / pitch, place = i % pitch;
        size_t first = place < width ? 0 : (place - width) / hop + 1;
        Math total = 0;
        for (size_t f = first; f * hop <= place && f * hop + width <= pitch; f++)
            total += Math(dout[(row * width + place - f * hop) * frames + f]);
        dx[i] = total;
    }
}

void launch_frame(const T* x, T* out, int64_t items, int64_t length,
                  int64_t frames_per_row, int64_t width, int64_t hop) {
    if (items == 0) return;
    int64_t row_length = length;
    int64_t frame_count = frames_per_row;
    frame<<<blocks_for(items), 512>>>(x, out, items, row_length, frame_count, width, hop);
}

void launch_frame_grad(const T* dout, T* dx, int64_t items, int64_t length,
                       int64_t frames_per_row, int64_t width, int64_t hop) {
    if (items == 0) return;
    int64_t row_length = length;
    int64_t frame_count = frames_per_row;
    frame_grad<<<blocks_for(items), 512>>>(dout, dx, items, row_length, frame_count, width, hop);
}
