"""The checker: CUDA source and a launch in, a Report out. It is private to this distribution.

`__init__.pyi` lists what it exports. Each name is loaded on first use, so the GPU code waits for a GPU run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
