"""Gathers the checks of a pytest run, and ends the run with their table. It works from pytest 6.2 on."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pytest

from wrapcheck.check.project import sarif, summary
from wrapcheck.check.project.entry import Entry, unlaunched, watching
from wrapcheck.model.errors import LabkitError


class Table:
    """Entries travel on the tests' reports, which is how those of pytest-xdist's workers come home."""

    def __init__(self, config: pytest.Config) -> None:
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

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        since = len(self.fresh)
        yield
        if fixturedef.scope != "function":
            self._share(since)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._share(self.settled)
        self.settled = len(self.fresh)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # around the hook that sets `wasxfail`
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # A call of `pytest.xfail` says why the rest of a test is left out, and nothing of its checks.
        called = call.excinfo and call.excinfo.errisinstance(pytest.xfail.Exception)
        report.labkit_expected, self.settled = hasattr(report, "wasxfail") and not called, 0
        made = [(entry, False) for entry in self.shared] + [(entry, True) for entry in self.fresh]
        report.labkit = [(asdict(replace(entry, name=report.nodeid)), own) for entry, own in made]
        del self.fresh[:], self.shared[:]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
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
        self.shared += [Entry(**fields) for fields in getattr(node, "workeroutput", {}).get("labkit", ())]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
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
