"""The public names that come from the checker and the ops, and an assertion for a test suite of one's own."""

import contextlib
from collections.abc import Iterator
from typing import Any

from labkit import views
from labkit.ops import get as op
from wrapcheck import (
    Checked,
    LabkitError,
    Launch,
    Launcher,
    LaunchLike,
    Report,
    Struct,
    Tensor,
    check_kernel,
    checking,
    function_in,
    grow,
    stand_in,
)
from wrapcheck import ptx_of as ptx

__all__ = [
    "LabkitError",
    "Launch",
    "Launcher",
    "Report",
    "Struct",
    "Tensor",
    "assert_clean",
    "asserting_clean",
    "check_kernel",
    "checking",
    "function_in",
    "grow",
    "op",
    "ptx",
    "stand_in",
]


def assert_clean(kernel: Any, launch: LaunchLike, **options: Any) -> Report:
    """Fails, with the report as its message, unless `check_kernel` says clean. Inconclusive fails too."""
    __tracebackhide__ = True
    report = check_kernel(kernel, launch, **options)
    _require_clean(report)
    return report


@contextlib.contextmanager
def asserting_clean(**options: Any) -> Iterator[Checked]:
    """`checking`, which fails at its end as `assert_clean` does."""
    __tracebackhide__ = True
    with checking(**options) as checked:
        yield checked
    _require_clean(checked.report)


def _require_clean(report: Report) -> None:
    __tracebackhide__ = True
    if report.verdict != "clean":
        raise AssertionError(views.text(report))
