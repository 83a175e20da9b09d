#include "labkit.cuh"

// Host code: one library call for each sample, which merges every `window` planes into one.
// The calls are counted, not run.
void fold(int64_t samples, int64_t planes, int64_t window,
          int64_t& samples_done, int64_t& planes_out) {
    int64_t batch = samples;
    int64_t given = planes;
    int64_t merged = given / window;
    planes_out = merged;
    int64_t calls = 0;
    for (int64_t sample = 0; sample < batch; sample++) calls++;
    samples_done = calls;
}
