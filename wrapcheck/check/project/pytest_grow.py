"""Runs a pytest suite with no GPU, grows the calls that it makes, and ends with their table."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from dataclasses import asdict
from typing import Any

import pytest

from wrapcheck.capture.recorder import NotComputed, Recorder, Undecided
from wrapcheck.check.grow.rows import Grown, Row
from wrapcheck.check.grow.session import Session
from wrapcheck.check.grow.trial import Settings
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError

Wrapper = Generator[None, Any, None]


class Growing:
    """Each phase of a test is watched by itself, so that its calls grow while its fixtures still stand."""

    def __init__(self, config: pytest.Config, options: Any) -> None:
        self.config = config
        self.session = Session(Settings(options.labkit_arch, timeout=options.labkit_timeout))
        self.recorder = Recorder(None)  # of the latest phase
        self.ended: set[str] = set()  # the ids of tests
        self.said = ""

    def watched(self, name: str, path: str) -> Wrapper:
        """For a hook wrapper. The hook keeps its own outcome."""
        with contextlib.ExitStack() as stack:
            self.recorder = stack.enter_context(self.session.watching(name, path))
            outcome = yield
            error = outcome.excinfo[1] if outcome.excinfo else None
            if error:
                with contextlib.suppress(type(error)), stack.pop_all():
                    raise error

    def _phase(self, item: pytest.Item) -> Wrapper:
        return self.watched(item.name.partition("[")[0], str(self.config.rootpath / item.location[0]))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        if isinstance(collector, pytest.Session):  # the other collectors run within it
            yield
            return
        path = str(self.config.rootpath / collector.nodeid.partition("::")[0])
        with self.session.watching(collector.nodeid, path) as recorder:
            outcome = yield
        if recorder.stop:
            self._end(outcome.get_result(), path, 0, recorder.stop)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        yield from self._phase(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        yield from self._phase(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        yield from self._phase(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # around the hook that sets `wasxfail`
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        """A subtest is reported while its phase still runs."""
        if stop := self.recorder.stop:
            call.excinfo = None
        report = (yield).get_result()
        if stop:
            self._end(report, str(self.config.rootpath / item.location[0]), item.location[1], stop)

    def _end(self, report: Any, path: str, line: int | None, stop: Undecided) -> None:
        """It has neither passed nor failed, even if it caught what ended it."""
        why = str(stop)
        if isinstance(stop, NotComputed):
            why = f"it ran only until {stop.ending}"
        report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, f"Skipped: labkit: {why}")
        vars(report).pop("wasxfail", None)
        self.ended.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        found = getattr(node, "workeroutput", {}).get("labkit_grow")
        if found is None:
            why = "A worker of pytest-xdist ended early, and its rows are lost."
            self.session.rows.append(Row("error", function="pytest", why=why))
            return
        self.session.rows += [Row(**fields) for fields in found["rows"]]
        self.session.launched.update(found["launched"])
        self.session.files.update(found["files"])
        self.ended.update(found["ended"])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        own, option, folder = self.session, self.config.getoption, self.config.invocation_params.dir
        if hasattr(self.config, "workeroutput"):
            found = {"launched": list(own.launched), "files": list(own.files), "ended": list(self.ended)}
            self.config.workeroutput["labkit_grow"] = found | {"rows": list(map(asdict, own.rows))}
        if hasattr(self.config, "workerinput") or option("collectonly"):
            return
        notes = []
        if self.ended:
            tests = words.count(len(self.ended), "test")
            notes.append(f"{tests} ended early, so any later calls were not seen.")
        idle = sorted(name for names in own.unlaunched().values() for name in names)
        if idle:
            notes.append(f"No test launched these kernels of the same files: {', '.join(idle)}.")
        grown = Grown(own.rows, notes)
        said, failed = [str(grown)], bool(grown.status or (idle and option("labkit_require_launched")))
        try:
            if path := option("labkit_sarif"):
                grown.write_sarif(folder / path)
            if path := option("labkit_save"):
                said += grown.save(folder / path)
        except LabkitError as error:
            said, failed = [*said, f"Error: {error}"], True
        if failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            said.append("No test failed, but this fails the run.")
        self.said = "\n".join(said)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.said:
            terminalreporter.section("labkit grow")
            terminalreporter.line(self.said)
