// A test of one of the programs beside this file: `nvcc -include a.cu main.cu`, then `a.out COLS ROWS...`.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

void start(void (*launcher)(char*, int, int), char* out, int rows, int cols) {
    launcher(out, rows, cols);
}

// This kind of launcher takes a list of rows, and gets them all.
void start(void (*launcher)(char*, const int*, const unsigned*, int), char* out, int rows, int cols) {
    std::vector<int> list(rows + 1, rows);
    std::iota(list.begin(), list.end() - 1, 0);
    int* chosen = nullptr;
    cudaMalloc(&chosen, list.size() * sizeof(int));
    cudaMemcpy(chosen, list.data(), list.size() * sizeof(int), cudaMemcpyHostToDevice);
    launcher(out, chosen, reinterpret_cast<unsigned*>(chosen + rows), cols);
}

// It frees nothing, so that each size gets fresh memory.
int main(int count, char** words) {
    setvbuf(stdout, nullptr, _IONBF, 0);
    for (int k = 2; k < count; k++) {
        int cols = atoi(words[1]), rows = atoi(words[k]);
        size_t bytes = size_t(rows) * cols;
        char *out = nullptr, last = 0;
        if (cudaError_t error = cudaMalloc(&out, bytes)) {
            printf("cudaMalloc: %s\n", cudaGetErrorName(error));
            return 2;
        }
        printf("rows: %d\n", rows);
        start(launch, out, rows, cols);
        printf("cudaGetLastError: %s\n", cudaGetErrorName(cudaGetLastError()));
        printf("cudaDeviceSynchronize: %s\n", cudaGetErrorName(cudaDeviceSynchronize()));
        if (cudaMemcpy(&last, out + bytes - 1, 1, cudaMemcpyDeviceToHost) == cudaSuccess)
            printf("the last element: %d\n", last);
    }
}
