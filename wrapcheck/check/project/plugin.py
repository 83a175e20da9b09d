"""`pytest --labkit` ends with a table of the checks that the tests made. Without that it does nothing.

pytest loads this in every project that has labkit installed, so it imports the rest only when asked.
"""

import os
from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wrapcheck.check.project.entry import Entry


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("labkit", "32-bit index overflow in CUDA kernels")
    group.addoption(
        "--labkit", action="store_true", help="End with a table of the checks; fail unless all are clean."
    )
    group.addoption("--labkit-sarif", type=Path, metavar="FILE", help="Also write them as SARIF.")
    group.addoption(
        "--labkit-require-proof", action="store_true", help="Also fail on a check that is not proved."
    )
    group.addoption(
        "--labkit-require-launched", action="store_true", help="Also fail on a kernel that no test launches."
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may make checks as it is imported."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)


def _start(config: pytest.Config, options: object) -> None:
    asked = any(
        getattr(options, f"labkit{more}") for more in ("", "_sarif", "_require_proof", "_require_launched")
    )
    if asked and not config.pluginmanager.has_plugin("labkit-table"):
        config.pluginmanager.register(_Table(config), "labkit-table")


class _Table:
    """Entries travel on the tests' reports, which is how those of pytest-xdist's workers come home."""

    def __init__(self, config: pytest.Config) -> None:
        import contextlib

        from wrapcheck.check.project.entry import watching

        self.config, self.stack = config, contextlib.ExitStack()
        self.fresh = self.stack.enter_context(watching())
        config.add_cleanup(self.stack.close)
        self.shared: list[Entry] = []  # made on import or by a wider fixture, so that no one test owns them
        self.settled = 0  # how many of the fresh ones were there when a fixture last ended
        self.entries: list[tuple[Entry, bool]] = []  # each with whether it is its test's own
        self.expected: set[str] = set()  # the tests that their mark expects to fail
        self.said = ""

    def _share(self, since: int = 0) -> None:
        self.shared += self.fresh[since:]
        del self.fresh[since:]

    def pytest_collection_finish(self) -> None:
        self._share()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        since = len(self.fresh)
        try:
            return (yield)
        finally:
            if fixturedef.scope != "function":
                self._share(since)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._share(self.settled)
        self.settled = len(self.fresh)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # around the hook that sets `wasxfail`
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        # A call of `pytest.xfail` says why the rest of a test is left out, and nothing of its checks.
        called = call.excinfo and call.excinfo.errisinstance(pytest.xfail.Exception)
        report.labkit_expected, self.settled = hasattr(report, "wasxfail") and not called, 0
        made = [(entry, False) for entry in self.shared] + [(entry, True) for entry in self.fresh]
        report.labkit = [(asdict(replace(entry, name=report.nodeid)), own) for entry, own in made]
        del self.fresh[:], self.shared[:]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        from wrapcheck.check.project.entry import Entry

        self.entries += [(Entry(**fields), own) for fields, own in getattr(report, "labkit", ())]
        if getattr(report, "labkit_expected", False):
            self.expected.add(report.nodeid)

    def _from_here(self, test: str) -> str:
        """pytest names a test from its root folder, which need not be the working one."""
        file, colons, rest = test.partition("::")
        path = os.path.relpath(self.config.rootpath / file, self.config.invocation_params.dir)
        return Path(path).as_posix() + colons + rest

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        from wrapcheck.check.project.entry import Entry

        self.shared += [Entry(**fields) for fields in getattr(node, "workeroutput", {}).get("labkit", ())]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from wrapcheck.check.project import sarif, summary
        from wrapcheck.check.project.entry import unlaunched
        from wrapcheck.model.errors import LabkitError

        option = self.config.getoption
        self._share()  # those that no report took: made after the last test, or before `pytest.exit`
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["labkit"] = list(map(asdict, self.shared))
        if hasattr(self.config, "workerinput") or option("collectonly"):
            return
        self.entries += [(entry, False) for entry in self.shared]
        made = [replace(entry, name=entry.name and self._from_here(entry.name)) for entry, _ in self.entries]
        binding = [entry for entry, own in self.entries if not (own and entry.name in self.expected)]
        idle = unlaunched(made)
        entries = sorted(made, key=lambda entry: entry.name) + idle
        self.said = summary.summary_table(entries) if entries else "No test checked a kernel."
        demands = option("labkit_require_proof"), option("labkit_require_launched")
        failed = bool(summary.exit_status(binding + idle, *demands)) or not entries
        try:
            if path := option("labkit_sarif"):
                sarif.write_sarif(self.config.invocation_params.dir / path, entries)
        except LabkitError as error:
            self.said, failed = f"{self.said}\nError: {error}", True
        if failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            self.said += "\nThe tests pass, but this fails the run."

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.said:
            terminalreporter.section("labkit")
            terminalreporter.line(self.said)
