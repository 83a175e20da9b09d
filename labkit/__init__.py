"""32-bit index overflow in CUDA kernels, at true size, with or without a GPU."""
