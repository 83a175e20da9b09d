#include "divide.cuh"

// The second derivative of out = x / y. Each thread makes one element; x and y may be broadcast.
extern "C" __global__ void divide_grad_grad(const T* ddx, const T* ddy, const T* y, const T* out,
                                            T* ddout, Shape xs, Shape ys, Shape outs,
                                            int64_t count) {
    GRID_LOOP(int64_t, id, count) {
        int64_t in_x = locate<int64_t>(id, xs, outs);
        int64_t in_y = locate<int64_t>(id, ys, outs);
        ddout[id] = second_gradient(ddx[in_x], ddy[in_y], y[in_y], out[id]);
    }
}

void launch(const T* ddx, const T* ddy, const T* y, const T* out, T* ddout,
            Shape xs, Shape ys, Shape outs, int64_t numel) {
    if (numel == 0) return;
    divide_grad_grad<<<blocks_for(numel), 512>>>(
        ddx, ddy, y, out, ddout, xs, ys, outs, numel);
}
