#include "divide.cuh"

// The second derivative of out = x / y, as CPU loops.
void divide_grad_grad(const T* ddx, const T* ddy, const T* y, const T* out,
                      T* ddout, Shape xs, Shape ys, Shape outs,
                      int64_t count) {
    if (xs.numel == count && ys.numel == count) {
        for (int64_t id = 0; id < count; id++)
            ddout[id] = second_gradient(ddx[id], ddy[id], y[id], out[id]);
        return;
    }
    for (int64_t id = 0; id < count; id++) {
        int in_x = locate<int>(id, xs, outs);
        int in_y = locate<int>(id, ys, outs);
        ddout[id] = second_gradient(ddx[in_x], ddy[in_y], y[in_y], out[id]);
    }
}
