from .api import (
    LabkitError,
    Launch,
    Launcher,
    Report,
    Struct,
    Tensor,
    assert_clean,
    asserting_clean,
    check_kernel,
    checking,
    op,
    ptx,
    stand_in,
)
from .bench import benchmark
from .doctor import has_gpu, machine
from .views import bits, diff, picture, plot_outcomes, show_source, table
from .widgets.audit import audit
from .widgets.exercises import exercise
from .widgets.explorer import browse, explore
from .widgets.prediction import predict
from .widgets.stepper import step

__all__ = [
    "LabkitError",
    "Launch",
    "Launcher",
    "Report",
    "Struct",
    "Tensor",
    "assert_clean",
    "asserting_clean",
    "audit",
    "benchmark",
    "bits",
    "browse",
    "check_kernel",
    "checking",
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
    "stand_in",
    "step",
    "table",
]
