// What divide.cu and divide_cpu.cu share.
#pragma once
#include "labkit.cuh"

// An input's dims are padded with ones to the rank of the output.
struct Shape { int64_t numel, rank, dims[8]; };

// For out = x / y: how far out moves when x moves by ddx and y by ddy.
__host__ __device__ inline T second_gradient(Math ddx, Math ddy, Math y, Math out) {
    return (ddx - out * ddy) / y;
}

// Where the output's element `id` lies in an input. Each axis length is held in a Length.
template <class Length>
__host__ __device__ int64_t locate(int64_t id, const Shape& input, const Shape& output) {
    if (input.numel == output.numel) return id;
    int64_t found = 0, stride = 1;
    for (int axis = output.rank - 1; axis >= 0; axis--) {
        Length length = output.dims[axis];
        if (Length(input.dims[axis]) > 1) {
            found += id % length * stride;
            stride *= length;
        }
        id /= length;
    }
    return found;
}
