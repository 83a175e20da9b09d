// A __constant__ table, a struct by value with a pointer inside, and device functions.
__constant__ float taps[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
__device__ const int signs[2] = {1, -1};

struct Image {
    short border;
    const float* pixels;
    int sizes[2];
    double gain;
};

struct Point {
    int row, col;
};

__device__ __noinline__ Point locate(int i, int cols) { return {i / cols, i % cols}; }

__device__ float pixel(const Image& image, int row, int col) {
    if (col < 0 || col >= image.sizes[1]) return image.border;
    return image.pixels[row * image.sizes[1] + col];
}

extern "C" __global__ void stencil(Image image, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Point at = locate(i, image.sizes[1]);
    if (at.row >= image.sizes[0]) return;
    float sum = 0.0f;
    for (int k = 0; k < 5; ++k) sum += taps[k] * pixel(image, at.row, at.col + k - 2);
    out[i] = sum * image.gain * signs[at.row & 1];
}
