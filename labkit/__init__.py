"""32-bit index overflow in CUDA kernels, at full size, with or without a GPU.

`__init__.pyi` lists the public names. Each is loaded on first use, which keeps `import labkit` fast.
"""

import sys
from typing import Any

import lazy_loader

from labkit import shipped
from wrapcheck import print_reports_with, use_archive

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _report_text(report: Any) -> str:
    from labkit import views

    return views.text(report)


use_archive(shipped.ARCHIVE)
print_reports_with(_report_text)


def load_ipython_extension(shell: Any) -> None:
    """Adds the cell magics, and makes reports draw themselves. `import labkit` does this inside IPython."""
    from labkit.widgets import magics

    magics.register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
