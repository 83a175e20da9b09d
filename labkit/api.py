"""The public names that come from the checker and the ops, and an assertion for a test suite of one's own."""

from typing import Any

from labkit import views
from labkit.ops import get as op
from wrapcheck import LabkitError, Launch, Launcher, LaunchLike, Report, Struct, Tensor, check_kernel
from wrapcheck import ptx_of as ptx

__all__ = [
    "LabkitError",
    "Launch",
    "Launcher",
    "Report",
    "Struct",
    "Tensor",
    "assert_clean",
    "check_kernel",
    "op",
    "ptx",
]


def assert_clean(kernel: Any, launch: LaunchLike, *, require_proof: bool = False, **options: Any) -> Report:
    """Fails, with the report as its message, unless `check_kernel` says clean. Inconclusive fails too,
    and with `require_proof` so does a clean verdict that is not proved."""
    __tracebackhide__ = True
    report = check_kernel(kernel, launch, **options)
    if report.verdict != "clean" or (require_proof and not report.evidence.proved):
        raise AssertionError(views.text(report))
    return report
