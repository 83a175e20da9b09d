#include "labkit.cuh"

// Host code: one library call for each sample of an image batch. The calls are counted, not run.
void unfold(int64_t samples, int64_t& samples_done) {
    int batch = samples;
    int64_t calls = 0;
    for (int sample = 0; sample < batch; sample++) calls++;
    samples_done = calls;
}
