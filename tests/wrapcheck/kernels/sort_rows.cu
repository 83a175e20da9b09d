// A local array with computed indices, a switch, printf and assert. Each thread sorts a row of 8.
#include <cassert>
#include <cstdio>

extern "C" __global__ void sort_rows(const int* x, int* answers, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int sorted[8];
    for (int k = 0; k < 8; ++k) {
        int v = x[8 * row + k], at = k;
        for (; at > 0 && sorted[at - 1] > v; --at) sorted[at] = sorted[at - 1];
        sorted[at] = v;
    }
    assert(sorted[0] <= sorted[7]);
    if (row == 0) printf("%d rows, the first from %d to %.1f\n", rows, sorted[0], (double)sorted[7]);
    int answer = 0;
    switch (row % 7) {
        case 0: answer = sorted[0]; break;
        case 1: answer = sorted[7]; break;
        case 2: answer = sorted[3] + sorted[4]; break;
        case 3: answer = sorted[7];  // falls through
        case 4: answer -= sorted[0]; break;
        case 5: answer = sorted[row % 8]; break;
        default: answer = -1;
    }
    answers[row] = answer;
}
