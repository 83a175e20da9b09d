"""Checks the launches that Python code makes: those of a function, or of a `with` block."""

import contextlib
import io
import traceback
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from wrapcheck.binding import Argument, Filled
from wrapcheck.catch import Caught, Recorder, Script, catching
from wrapcheck.check import described, reference, reports, written
from wrapcheck.check.contents import Contents
from wrapcheck.check.sequence import Sequence
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.standing import Standing
from wrapcheck.check.subject import Subject
from wrapcheck.compile import Jitted, compile_kernel
from wrapcheck.errors import LabkitError, NoLaunch
from wrapcheck.excuses import Intent, marked_lines
from wrapcheck.launch import Expect, Formula, Launcher, Tensor, Unknown
from wrapcheck.ptx import Program
from wrapcheck.ptx.symbols import cpp_name
from wrapcheck.report import BUILDS, Evidence, Finding, Report

References = Mapping[str, Formula]
_MAX_PRINTED = 10_000


@dataclass
class Checked:
    """What `checking` yields."""

    _report: Report | None = None

    @property
    def report(self) -> Report:
        if self._report is None:
            raise LabkitError("the report is made when the `with` block ends")
        return self._report


@contextlib.contextmanager
def checking(
    *,
    arch: str | None = None,
    reference: References | None = None,
    strict: bool = False,
    wraps: Iterable[int | str] = (),
) -> Iterator[Checked]:
    """Within it, the calls of a `cupy.RawKernel` or a Triton kernel are checked, and not launched.

    Arrays that are made within it take no memory. When it ends, `.report` covers every launch.
    """
    checked, intent = Checked(), Intent(strict, marked_lines(wraps), comments=True)
    with catching(arch) as recorder:
        yield checked
    checked._report = _simulate(recorder, "the `with` block", reference or {}, False, intent).report


def simulate_script(
    script: Script, launcher: Launcher, reference: References, arch: str | None, quick: bool, intent: Intent
) -> Simulated:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), catching(arch) as recorder:
            script.call(launcher, recorder)
    except LabkitError:
        raise
    except (Exception, SystemExit) as error:
        raise NoLaunch(f"{launcher.name} raised an exception:\n{_traceback(error)}") from error
    simulated = _simulate(recorder, launcher.name, reference, quick, intent)
    text = printed.getvalue()[:_MAX_PRINTED] + simulated.report.printed
    return replace(simulated, report=replace(simulated.report, title=launcher.name, printed=text))


def _traceback(error: BaseException) -> str:
    """Without the frames of the checker."""
    told = traceback.TracebackException.from_exception(error)
    ours = (__file__.rpartition("check")[0], contextlib.__file__)
    told.stack[:] = [frame for frame in told.stack if not frame.filename.startswith(ours)]
    return "".join(told.format()).rstrip()


def _simulate(
    recorder: Recorder, what: str, references: References, quick: bool, intent: Intent
) -> Simulated:
    if recorder.launches:
        return _Python(recorder, references, quick, intent).simulate()
    if not recorder.doubts:
        raise NoLaunch(f"{what} launches no RawKernel and no Triton kernel, so there is nothing to check")
    report = Report(what, "clean", {}, Evidence("sim", 0, 0))
    return Simulated(reports.in_doubt(report, recorder.doubts[0]))


class _Python(Sequence[Caught]):
    def __init__(self, recorder: Recorder, references: References, quick: bool, intent: Intent) -> None:
        self.recorder, self.fills = recorder, [a for a in recorder.actions if isinstance(a, Filled)]
        self.first = {fill.tensor: fill.contents for fill in self.fills[::-1]}
        actions = [
            a for a in recorder.actions if isinstance(a, Caught) or a.contents is not self.first[a.tensor]
        ]
        expect = reference.expected(self.first, references)
        super().__init__(self.first, actions, expect, recorder.arch, quick, intent, not recorder.doubts)

    def simulate(self) -> Simulated:
        done, report = self.run()
        if not reports.ends_the_run(report):
            report = self.compared(report)
        report = Standing(unproved=self.left_out()).onto(report)
        if self.recorder.doubts and report.verdict == "clean":
            report = reports.in_doubt(report, self.recorder.doubts[0])
        refilled = {action.tensor for action in self.actions if isinstance(action, Filled)}
        runs = written.Runs(
            tuple(search for _, one in done for search in one.runs.searches),
            ended=not reports.ends_the_run(report),
            left_out=frozenset(refilled).union(*map(self.outputs, set(self.launches) - self.chosen)),
        )
        outputs = {name: t for name, t in self.first.items() if t.written or isinstance(t.fill, Unknown)}
        report = written.judged(report, outputs, runs)
        given = {name: t for name, t in self.first.items() if t is self.recorder.storages[name].described}
        said = () if self.quick else described.cautions(given, runs.simulations)
        names = tuple(self.name(caught) for caught in self.launches)
        cautions = tuple(dict.fromkeys([*report.cautions, *self.recorder.cautions, *said, *self.tuned()]))
        title = ", ".join(dict.fromkeys(names))
        return Simulated(replace(report, title=title, launches=names, cautions=cautions))

    def tuned(self) -> Iterator[str]:
        if any(caught.configuration for caught in self.launches):
            yield "Each of an autotuner's configurations counts as a launch, since any of them may win."

    def telling(self) -> list[Caught]:
        """Of each kind, those in which a size, a number or an offset is at its least or its most."""
        kinds: dict[object, list[tuple[Caught, list[int]]]] = {}
        for caught in self.launches:
            cells = [cell for argument in caught.arguments for cell in argument.cells]
            sizes = [self.first[c.tensor].size if c.tensor else c.exact or 0 for c in cells]
            numbers = [*caught.launch.grid, *sizes, *(c.bits * bool(c.tensor) for c in cells)]
            kinds.setdefault((self.kind(caught), len(cells)), []).append((caught, numbers))
        return [
            end(alike, key=lambda pair: pair[1][k])[0]
            for alike in kinds.values()
            for k in range(len(alike[0][1]))
            for end in (min, max)
        ]

    def name(self, caught: Caught) -> str:
        return cpp_name(caught.kernel.name or caught.kernel.file)

    def where(self, caught: Caught) -> str:
        return str(caught.place) + f", with {caught.configuration}" * bool(caught.configuration)

    def line(self, caught: Caught) -> tuple[str, int]:
        return caught.place.file, caught.place.line

    def kind(self, caught: Caught) -> object:
        return caught.place, caught.kernel

    def is_spare(self, caught: Caught) -> bool:
        return caught.spare

    def subject(self, caught: Caught, expect: Mapping[str, Expect], contents: Contents) -> Subject:
        names = (cell.tensor for argument in caught.arguments for cell in argument.cells if cell.tensor)
        tensors: dict[str, Tensor] = {name: contents.tensors[name] for name in (*names, *expect)}
        launch = replace(caught.launch, args=tensors)
        return Subject.of(caught.kernel, launch, expect, self.arch, caught.arguments)

    def program_and_arguments(self, caught: Caught) -> tuple[Program, tuple[Argument, ...]]:
        return compile_kernel(caught.kernel, self.arch).program(), caught.arguments

    def refused(self, caught: Caught, subject: Subject) -> Simulated | None:
        # As written, a Triton kernel needs other shared memory than it will when it runs.
        triton = isinstance(caught.kernel, Jitted)
        refusal = subject.launch.refusal() if triton else subject.refusal(caught.opted_in)
        if not (refusal or caught.mistake):
            return None
        report, place = reports.of_refusal(subject, refusal or ""), caught.place
        finding = Finding("argument", message=caught.mistake) if caught.mistake else report.findings[0]
        return Simulated(
            replace(
                report,
                outcome=dict.fromkeys(BUILDS, "wrong") if caught.mistake else report.outcome,
                findings=(replace(finding, file=place.file, line=place.line),),
                sources={place.file: place.text, **report.sources},
            )
        )
