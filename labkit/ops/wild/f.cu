// Fill a buffer with bytes hashed from the position and a seed.
extern "C" __global__ void fill_noise(unsigned char* noise, long long n, unsigned seed) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned h = (unsigned)i * 2654435761u + seed;
    h += (unsigned)(i >> 32) * 40503u;
    h ^= h >> 15;
    h *= 1664525u;
    h ^= h >> 13;
    h = h * 22695477u + 1u;
    noise[i] = (unsigned char)(h >> 24);
}
