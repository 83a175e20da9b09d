// Rotate an image by half a turn. Grid: (column tiles, rows).
extern "C" __global__ void rotate_image(const unsigned char* src, unsigned char* dst,
                                        unsigned width, unsigned total) {
    unsigned col = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned row = blockIdx.y;
    if (col >= width) return;
    unsigned from = row * width + col;
    unsigned to = total - 1u - from;
    dst[to] = src[from];
}
