#ifndef EDGES
#define EDGES
#include "labkit.cuh"

enum { ZEROS, BORDER, REFLECTION };

// Whether a pixel exists, on an axis of this size.
template <class Index>
__device__ bool inside(Index pixel, Index size) {
    return pixel >= 0 && pixel < size;
}

// The position in pixels that a coordinate from -1 to 1 stands for.
template <class Index>
__device__ Math position(Math coordinate, Index size, bool nearest, int padding, bool corners) {
    Index length = corners ? size - 1 : size;
    Math start = corners ? 0 : -0.5f;
    Math at = fma(coordinate + 1, Math(length) / 2, start);
    if (padding == REFLECTION && length > 0) {
        Math period = 2 * Math(length);  // the image and its mirror image
        Math into = fmod(fabs(at - start), period);
        at = start + fmin(into, period - into);
    }
    if (padding != ZEROS) at = fmin(fmax(at, Math(0)), Math(size - 1));
    // What is off the image, or is NaN, becomes a position that any index can hold.
    if (!(at >= -1 && double(at) < double(size))) return -100;
    return nearest ? rint(at) : at;
}
#endif
