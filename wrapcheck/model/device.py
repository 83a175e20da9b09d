"""What a launcher is told when it asks about the GPU. The figures are an A100's."""

CAPABILITY = "80"  # unless the user has chosen a target
MULTIPROCESSORS = 108
THREADS = 2048  # of a multiprocessor
SHARED_MEMORY = 163 * 1024  # the most that a block can have
REGISTERS = 64 * 1024  # of a multiprocessor, on every GPU so far
ASKED = (
    f"The launcher asks about the GPU, and was told of {MULTIPROCESSORS} multiprocessors "
    f"and {SHARED_MEMORY // 1024} KiB of shared memory."
)
