// NVRTC declares the device side of this header itself.
