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
    function_in,
    grow,
    op,
    ptx,
    stand_in,
)
from .bench import benchmark
from .doctor import has_gpu, machine
from .peers import compare_tools
from .views import (
    bits,
    diff,
    picture,
    plot_indices,
    plot_outcomes,
    plot_threads,
    plot_wrap,
    show_source,
    summary,
    table,
)
from .widgets.audit import audit
from .widgets.browser import browse
from .widgets.exercises import exercise
from .widgets.explorer import explore
from .widgets.prediction import predict
from .widgets.review import review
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
    "compare_tools",
    "diff",
    "exercise",
    "explore",
    "function_in",
    "grow",
    "has_gpu",
    "machine",
    "op",
    "picture",
    "plot_indices",
    "plot_outcomes",
    "plot_threads",
    "plot_wrap",
    "predict",
    "ptx",
    "review",
    "show_source",
    "stand_in",
    "step",
    "summary",
    "table",
]
