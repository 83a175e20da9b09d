"""`pytest --labkit` ends with a table of the checks that the tests made. Without that it does nothing.

pytest loads this in every project that has labkit installed, so it imports the rest only when asked.
"""

from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wrapcheck import Entry


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("labkit", "32-bit index overflow in CUDA kernels")
    group.addoption(
        "--labkit", action="store_true", help="End with a table of the checks; fail on a bug or a doubt."
    )
    group.addoption("--labkit-sarif", type=Path, metavar="FILE", help="Also write them as SARIF.")
    group.addoption(
        "--labkit-require-proof", action="store_true", help="Also fail on a check that is not proved."
    )
    group.addoption(
        "--labkit-require-launched", action="store_true", help="Also fail on a kernel that no test launches."
    )


def pytest_configure(config: pytest.Config) -> None:
    if any(
        config.getoption(f"labkit{more}") for more in ("", "_sarif", "_require_proof", "_require_launched")
    ):
        config.pluginmanager.register(_Table(config), "labkit-table")


class _Table:
    """Entries travel on the tests' reports, which is how those of pytest-xdist's workers come home."""

    def __init__(self, config: pytest.Config) -> None:
        import contextlib

        from wrapcheck import watching

        self.config, self.stack = config, contextlib.ExitStack()
        self.fresh = self.stack.enter_context(watching())
        config.add_cleanup(self.stack.close)
        self.entries: list[Entry] = []
        self.binding: list[Entry] = []  # those of tests that are not expected to fail
        self.said = ""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.labkit = [asdict(replace(entry, name=report.nodeid)) for entry in self.fresh]
        self.fresh.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        from wrapcheck import Entry

        entries = [Entry(**fields) for fields in getattr(report, "labkit", ())]
        self.entries += entries
        self.binding += [] if hasattr(report, "wasxfail") else entries

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from labkit.ci import sarif, summary
        from wrapcheck import LabkitError, unlaunched

        option = self.config.getoption
        if hasattr(self.config, "workerinput") or option("collectonly"):
            return
        idle = unlaunched(self.entries)
        entries = sorted(self.entries, key=lambda entry: entry.name) + idle
        self.said = summary.table(entries) if entries else "No test checked a kernel."
        demands = option("labkit_require_proof"), option("labkit_require_launched")
        failed = bool(summary.exit_status(self.binding + idle, *demands)) or not entries
        try:
            if path := option("labkit_sarif"):
                sarif.write(self.config.invocation_params.dir / path, entries)
        except LabkitError as error:
            self.said, failed = f"{self.said}\nError: {error}", True
        if failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            self.said += "\nThe tests pass, but this fails the run."

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.said:
            terminalreporter.section("labkit")
            terminalreporter.line(self.said)
