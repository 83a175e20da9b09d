#include "cross.cuh"

// Host code: c = a x b along `axis`, for tensors whose shape is the `rank` numbers in `dims`.
void cross_all(const T* a, const T* b, T* c, const int64_t* dims, int rank, int axis) {
    for (int d = 0; d < rank; d++) if (dims[d] == 0) return;
    int64_t outer = 1;
    int64_t inner = 1;
    for (int d = 0; d < axis; d++) outer *= dims[d];
    for (int d = axis + 1; d < rank; d++) inner *= dims[d];
    for (int64_t i = 0; i < outer; i++) {
        for (int64_t j = 0; j < 3; j++) {
            int64_t here = (3 * i + j) * inner;
            int64_t next = (3 * i + (j + 1) % 3) * inner;
            int64_t last = (3 * i + (j + 2) % 3) * inner;
            for (int64_t k = 0; k < inner; k++) {
                c[here + k] = component(a, b, next + k, last + k);
            }
        }
    }
}

void cross_forward(const T* x, const T* y, T* out,
                   const int64_t* dims, int rank, int axis) {
    cross_all(x, y, out, dims, rank, axis);
}

void cross_backward(const T* x, const T* y, const T* dout, T* dx, T* dy,
                    const int64_t* dims, int rank, int axis) {
    cross_all(y, dout, dx, dims, rank, axis);
    cross_all(dout, x, dy, dims, rank, axis);
}
