#include "labkit.cuh"

// The routine underneath. x is [before, length, after], and out holds `length` pieces in a row.
template <class Index>
void split(const T* x, T* out, int64_t piece_size,
           Index total, Index length, Index after) {
    for (size_t item = 0; item < size_t(total); item++) {
        Index i = item;
        Index outer = i / (length * after);
        T* piece = out + (i / after - outer * length) * piece_size;
        piece[outer * after + i % after] = x[i];
    }
}

// A CPU op: it cuts x into `length` pieces along an axis.
void unstack(const T* x, T* out, int64_t numel, int64_t before, int64_t length) {
    if (numel == 0) return;
    int total = numel;
    int after = total / (before * length);
    split<int>(x, out, numel / length, total, length, after);
}
