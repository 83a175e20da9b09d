"""An assertion for a test suite of one's own."""

from typing import Any

from labkit import views
from labkit.check.own import LaunchLike, check_kernel
from labkit.report import Report


def assert_clean(kernel: Any, launch: LaunchLike, **options: Any) -> Report:
    """Fails, with the report as its message, unless `check_kernel` says clean. Inconclusive fails too."""
    __tracebackhide__ = True
    report = check_kernel(kernel, launch, **options)
    if report.verdict != "clean":
        raise AssertionError(views.text(report))
    return report
