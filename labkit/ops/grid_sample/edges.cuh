#ifndef EDGES
#define EDGES
#include "labkit.cuh"

enum { ZEROS, BORDER, REFLECTION };

// Whether a pixel exists, on an axis of this size.
__device__ inline bool inside(int pixel, int size) {
    return pixel >= 0 && pixel < size;
}

// The position in pixels that a coordinate from -1 to 1 stands for.
template <class Index>
__device__ Math position(Math coordinate, Index size, bool nearest, int padding, bool corners) {
    Index length = corners ? size - 1 : size;
    Math start = corners ? 0 : -0.5f;
    Math at = fma(coordinate + 1, Math(length) / 2, start);
    if (padding == REFLECTION && length > 0) {
        Math period = 2 * length;  // the image and its mirror image
        Math into = fmod(fabs(at - start), period);
        at = start + fmin(into, period - into);
    }
    if (padding != ZEROS) at = fmin(fmax(at, Math(0)), Math(size - 1));
    // What an index cannot hold, or is NaN, becomes a position outside the image.
    if (!(at >= -INT_MAX - 1 && at <= INT_MAX - 1)) return -100;
    return nearest ? rint(at) : at;
}
#endif
