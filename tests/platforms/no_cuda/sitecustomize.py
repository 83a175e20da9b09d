"""With this folder on PYTHONPATH, Python has neither NVRTC nor CuPy, as on a Mac."""

import sys

sys.modules.update(dict.fromkeys(["cuda", "cuda.bindings", "cupy"]))
