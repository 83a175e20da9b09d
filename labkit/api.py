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
    "op",
    "ptx",
    "stand_in",
]


def assert_clean(kernel: Any, launch: LaunchLike, *, require_proof: bool = False, **options: Any) -> Report:
    """Fails, with the report as its message, unless `check_kernel` says clean. Inconclusive fails too,
    and with `require_proof` so does a clean verdict that is not proved."""
    __tracebackhide__ = True
    report = check_kernel(kernel, launch, **options)
    _require_clean(report, require_proof)
    return report


@contextlib.contextmanager
def asserting_clean(*, require_proof: bool = False, **options: Any) -> Iterator[Checked]:
    """`checking`, which fails at its end as `assert_clean` does."""
    __tracebackhide__ = True
    with checking(**options) as checked:
        yield checked
    _require_clean(checked.report, require_proof)


def _require_clean(report: Report, proved: bool) -> None:
    __tracebackhide__ = True
    if report.verdict != "clean" or (proved and not report.evidence.proved):
        raise AssertionError(views.text(report))
