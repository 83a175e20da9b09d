"""With this folder on PYTHONPATH, Python has no NVRTC, CuPy or Triton, as on a Mac."""

import sys

sys.modules.update(dict.fromkeys(["cuda", "cuda.bindings", "cupy", "triton"]))
