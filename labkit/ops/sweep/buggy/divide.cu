#include "divide.cuh"

// The second derivative of out = x / y. Each thread makes one element; x and y may be broadcast.
extern "C" __global__ void divide_grad_grad(const T* ddx, const T* ddy, const T* y, const T* out,
                                            T* ddout, Shape xs, Shape ys, Shape outs,
                                            int count) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id < count) {
        int in_x = locate<int>(id, xs, outs);
        int in_y = locate<int>(id, ys, outs);
        ddout[id] = second_gradient(ddx[in_x], ddy[in_y], y[in_y], out[id]);
    }
}

void launch(const T* ddx, const T* ddy, const T* y, const T* out, T* ddout,
            Shape xs, Shape ys, Shape outs, int64_t numel) {
    if (numel == 0) return;
    divide_grad_grad<<<(numel + 511) / 512, 512>>>(
        ddx, ddy, y, out, ddout, xs, ys, outs, numel);
}
