extern "C" __global__ void nested_frames(const unsigned char* video, float* sums, int frames, int pixels) {
    float sum = 0.0f;
    for (int f = 0; f < frames; ++f)
        for (int p = threadIdx.x; p < pixels; p += blockDim.x)
            sum += video[f * pixels + p];
    sums[threadIdx.x] = sum;
}
