#include "labkit.cuh"

// Host code: for each sample, each group's slice of the channels goes to a matrix multiply.
// The samples are counted and the last group's slices are shown. The multiply is not run.
void conv(int64_t samples, int64_t channels, int64_t filters, int64_t groups,
          int64_t& samples_done, int64_t& input_slice_end, int64_t& output_slice_end) {
    int batch = samples;
    int inputs_each = int(channels) / groups;
    int outputs_each = int(filters) / groups;
    input_slice_end = groups * inputs_each;
    output_slice_end = groups * outputs_each;
    int64_t calls = 0;
    for (int sample = 0; sample < batch; sample++) calls++;
    samples_done = calls;
}
