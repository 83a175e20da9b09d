// threadIdx and its kin are built into NVRTC.
