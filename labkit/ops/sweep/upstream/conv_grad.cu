#include "labkit.cuh"

// Host code, as in conv.cu. Upstream has five loops over the samples. The first loop here stands
// for the two that the pull request widened, and the second for the other three.
void conv_grad(int64_t samples, int64_t channels, int64_t filters, int64_t groups,
               int64_t& first_loop_done, int64_t& second_loop_done,
               int64_t& input_slice_end, int64_t& output_slice_end) {
    int64_t batch = samples;
    int64_t inputs_each = channels / groups;
    int64_t outputs_each = filters / groups;
    input_slice_end = groups * inputs_each;
    output_slice_end = groups * outputs_each;
    int64_t calls = 0;
    for (int64_t sample = 0; sample < batch; sample++) calls++;
    first_loop_done = calls;
    calls = 0;
    for (int again = 0; again < batch; again++) {
        REQUIRE(again >= 0, "a slice cannot start at sample %lld", (long long)again);
        calls++;
    }
    second_loop_done = calls;
}
