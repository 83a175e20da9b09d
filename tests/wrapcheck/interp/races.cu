// Each kernel runs as one block of 64 threads. Those whose names start with "racy" have a race.
#define KERNEL(name) extern "C" __global__ void name(int* out)
#define BEGIN __shared__ int s[64]; int t = threadIdx.x

KERNEL(racy_read_after_write) { BEGIN; s[t] = t; out[t] = s[63 - t]; }
KERNEL(racy_write_after_read) { BEGIN; s[t] = t; __syncthreads(); int v = s[63 - t]; s[t] = 0; __syncthreads(); out[t] = v + s[1]; }
KERNEL(racy_two_writers) { BEGIN; s[t % 32] = t; __syncthreads(); out[t] = s[t % 32]; }
KERNEL(racy_update) { BEGIN; s[t] = 0; __syncthreads(); s[0] += 1; __syncthreads(); out[t] = s[0]; }
KERNEL(racy_atomic_beside_a_store) { BEGIN; if (t == 0) s[0] = 0; atomicAdd(s, 1); __syncthreads(); out[t] = s[0]; }
KERNEL(racy_warp_barrier_across_warps) { BEGIN; s[t] = t; __syncwarp(); out[t] = s[t ^ 32]; }
KERNEL(racy_tree) {
    BEGIN; s[t] = t; __syncthreads();
    for (int k = 32; k > 0; k /= 2) if (t < k) s[t] += s[t + k];
    __syncthreads(); out[t] = s[0];
}
KERNEL(racy_tile_used_again) {
    BEGIN; int sum = 0;
    for (int k = 0; k < 3; k++) { s[t] = t + k; __syncthreads(); sum ^= s[63 - t]; }
    out[t] = sum;
}

KERNEL(barrier) { BEGIN; s[t] = t; __syncthreads(); out[t] = s[63 - t]; }
KERNEL(own_element) { BEGIN; s[t] = t; s[t] += 1; __syncthreads(); out[t] = s[t ^ 1]; }
KERNEL(atomics) { BEGIN; s[t] = 0; __syncthreads(); atomicAdd(s, 1); __syncthreads(); out[t] = s[0]; }
KERNEL(warp_barrier) { BEGIN; s[t] = t; __syncwarp(); out[t] = s[t ^ 1]; }
KERNEL(neighbouring_bytes) { BEGIN; ((char*)s)[t] = t; __syncthreads(); out[t] = ((char*)s)[63 - t]; }
KERNEL(counting_barrier) { BEGIN; s[t] = t; int n = __syncthreads_count(t < 5); out[t] = s[63 - t] + n; }
KERNEL(tree) {
    BEGIN; s[t] = t; __syncthreads();
    for (int k = 32; k > 0; k /= 2) { if (t < k) s[t] += s[t + k]; __syncthreads(); }
    out[t] = s[0];
}
KERNEL(tile_used_again) {
    BEGIN; int sum = 0;
    for (int k = 0; k < 3; k++) { s[t] = t + k; __syncthreads(); sum ^= s[63 - t]; __syncthreads(); }
    out[t] = sum;
}
