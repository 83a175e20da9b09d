"""32-bit index overflow in CUDA kernels, at true size, with or without a GPU."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from labkit.errors import LabkitError

if TYPE_CHECKING:
    from labkit.bench import benchmark
    from labkit.check.own import check_kernel, ptx
    from labkit.launch import Launch, Struct, Tensor
    from labkit.ops import get as op
    from labkit.report import Report
    from labkit.testing import assert_clean
    from labkit.views import bits, diff, picture, plot_outcomes, show_source, table
    from labkit.widgets.audit import audit
    from labkit.widgets.exercises import exercise
    from labkit.widgets.explorer import browse, explore
    from labkit.widgets.prediction import predict
    from labkit.widgets.stepper import step

__all__ = [
    "LabkitError",
    "Launch",
    "Report",
    "Struct",
    "Tensor",
    "assert_clean",
    "audit",
    "benchmark",
    "bits",
    "browse",
    "check_kernel",
    "diff",
    "exercise",
    "explore",
    "has_gpu",
    "machine",
    "op",
    "picture",
    "plot_outcomes",
    "predict",
    "ptx",
    "show_source",
    "step",
    "table",
]

# Where each name lives. It is imported on first use, which keeps `import labkit` fast.
_HOMES = {
    "Launch": "launch.Launch",
    "Report": "report.Report",
    "Struct": "launch.Struct",
    "Tensor": "launch.Tensor",
    "assert_clean": "testing.assert_clean",
    "audit": "widgets.audit.audit",
    "benchmark": "bench.benchmark",
    "bits": "views.bits",
    "browse": "widgets.explorer.browse",
    "check_kernel": "check.own.check_kernel",
    "diff": "views.diff",
    "exercise": "widgets.exercises.exercise",
    "explore": "widgets.explorer.explore",
    "op": "ops.get",
    "picture": "views.picture",
    "plot_outcomes": "views.plot_outcomes",
    "predict": "widgets.prediction.predict",
    "ptx": "check.own.ptx",
    "show_source": "views.show_source",
    "step": "widgets.stepper.step",
    "table": "views.table",
}


def has_gpu() -> bool:
    """Whether `backend="gpu"` can work here."""
    from labkit import gpu

    return gpu.device() is not None


def machine() -> None:
    """Prints what works on this machine and how to mend the rest, as `labkit doctor` does."""
    from labkit import doctor

    print(doctor.machine())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labkit' has no attribute {name!r}")
    module, _, attribute = _HOMES[name].rpartition(".")
    return getattr(importlib.import_module(f"labkit.{module}"), attribute)


def __dir__() -> list[str]:
    return list(__all__)


def load_ipython_extension(shell: Any) -> None:
    """Adds the cell magics, and makes reports draw themselves. `import labkit` does this inside IPython."""
    from labkit.widgets import magics

    magics.register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
