"""Checks the launches that Python code makes: those of a function, or of a `with` block."""

import contextlib
import io
import traceback
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from wrapcheck.capture import Caught, Recorder, Script, catching
from wrapcheck.capture.recorder import NO_LIMIT, Budget
from wrapcheck.check import described, reference, reports, written
from wrapcheck.check.contents import Contents
from wrapcheck.check.project.entry import tell, telling_errors, watchers
from wrapcheck.check.sequence import Sequence
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.status import Status
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Jitted, compile_kernel
from wrapcheck.ir import Program
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.binding import Argument, Cell, Filled
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.errors import LabkitError, NoLaunch
from wrapcheck.model.launch import Expect, Formula, Launcher, Tensor, Unknown
from wrapcheck.model.policy import Policy, marked_lines
from wrapcheck.model.report import BUILDS, Evidence, Finding, Report

References = Mapping[str, Formula]
MAX_DIFFERENT = 128  # launches
_MAX_PRINTED = 10_000
_DIRECTLY = "Check a function that launches the kernel directly, with tensors that you describe."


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
    allow_unproved: bool = False,
    require_proof: bool = False,
) -> Iterator[Checked]:
    """Within it, the calls of a `cupy.RawKernel` or a Triton kernel are checked, and not launched.

    Arrays that are made within it take no memory. When it ends, `.report` covers every launch.
    """
    checked, allowed = Checked(), allow_unproved and not require_proof
    policy = Policy(strict, marked_lines(wraps), comments=True, allow_unproved=allowed)
    recorder = Recorder(arch)

    def finish() -> Report:
        report = _simulate(recorder, "the `with` block", reference or {}, False, policy).report
        if watchers:
            tell(report, None, [], launched=sorted(set(report.launches)))
        return report

    try:
        with telling_errors(LabkitError), catching(arch) as recorder:
            yield checked
    except BaseException as error:  # pytest's skip is no Exception
        if watchers and recorder.launches and not isinstance(error, KeyboardInterrupt):
            recorder.doubts.append(f"The `with` block ended early, with {type(error).__name__}.")
            with contextlib.suppress(LabkitError), telling_errors():
                finish()
        raise
    with telling_errors():
        checked._report = finish()


def simulate_script(
    script: Script,
    launcher: Launcher,
    reference: References,
    arch: str | None,
    quick: bool,
    policy: Policy,
    budget: Budget = NO_LIMIT,
) -> Simulated:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), catching(arch, budget) as recorder:
            script.call(launcher, recorder)
    except LabkitError:
        raise
    except (Exception, SystemExit) as error:
        said = f"{launcher.name} raised an exception:\n{traceback_of(error)}"
        if recorder.asked_target and not arch:
            said += "\nIt asked for the GPU's compute capability. `--arch` sets that, as in `--arch sm_90`."
        raise NoLaunch(said) from error
    simulated = _simulate(recorder, launcher.name, reference, quick, policy)
    text = printed.getvalue()[:_MAX_PRINTED] + simulated.report.printed
    return replace(simulated, report=replace(simulated.report, title=launcher.name, printed=text))


def traceback_of(error: BaseException) -> str:
    """Without the frames of the checker."""
    told = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parents[1]), contextlib.__file__)
    told.stack[:] = [frame for frame in told.stack if not frame.filename.startswith(ours)]
    return "".join(told.format()).rstrip()


def _simulate(
    recorder: Recorder, what: str, references: References, quick: bool, policy: Policy
) -> Simulated:
    if recorder.launches:
        python = _Python(recorder, references, quick, policy)
        simulated = python.simulate()
        marked = any(storage.tensor.written for storage in recorder.storages.values())
        for other in recorder.other_choices() if references or marked or python.tunes_a_table() else ():
            if not reports.ends_the_run(simulated.report):  # each configuration must leave the right outputs
                one = _Python(other, references, quick, policy).simulate()
                chosen = "; ".join(dict.fromkeys(c.configuration for c in other.launches if c.configuration))
                cautions = (f"This is if the autotuner chooses {chosen}.", *one.report.cautions)
                if reports.ends_the_run(one.report):
                    simulated = replace(one, report=replace(one.report, cautions=cautions))
                else:
                    simulated = replace(simulated, report=reports.with_open(simulated.report, [one.report]))
        return simulated
    if not recorder.doubts:
        raise NoLaunch(f"{what} launches no RawKernel and no Triton kernel, so there is nothing to check")
    return Simulated(reports.in_doubt(Report(what, {}, Evidence("sim", 0, 0)), recorder.doubts[0], _DIRECTLY))


class _Python(Sequence[Caught]):
    def __init__(self, recorder: Recorder, references: References, quick: bool, policy: Policy) -> None:
        self.recorder, self.fills = recorder, [a for a in recorder.actions if isinstance(a, Filled)]
        self.first = {fill.tensor: fill.contents for fill in self.fills[::-1]}
        actions = [
            a for a in recorder.actions if isinstance(a, Caught) or a.contents is not self.first[a.tensor]
        ]
        expect = reference.expected(self.first, references)
        super().__init__(self.first, actions, expect, recorder.arch, quick, policy, not recorder.doubts)

    def simulate(self) -> Simulated:
        given = {name: t for name, t in self.first.items() if t is self.recorder.storages[name].described}
        described.require_fills_fit(given)
        done, report = self.run()
        if not reports.ends_the_run(report):
            report = self.compared(report)
        report = Status(unproved=self.left_out()).onto(report)
        refilled = {action.tensor for action in self.actions if isinstance(action, Filled)}
        runs = written.Runs(
            tuple(search for _, one in done for search in one.runs.searches),
            ended=not reports.ends_the_run(report),
            left_out=frozenset(refilled).union(*map(self.outputs, set(self.launches) - self.chosen)),
            targets=tuple(target for _, one in done for target in one.runs.targets),
        )
        if not reports.ends_the_run(report):
            if doubt := next(self.doubts(runs), None):
                report = reports.in_doubt(report, doubt, _DIRECTLY)
            report = described.with_idleness(report, runs.simulations)
            report = Status(tuple(self.recorder.invented)).onto(report)
            runs = replace(runs, ended=not reports.ends_the_run(report))
        outputs = {name: t for name, t in self.first.items() if t.written or isinstance(t.fill, Unknown)}
        report = written.judged(report, outputs, runs)
        said = described.cautions(runs.simulations)
        names = tuple(self.name(caught) for caught in self.launches)
        cautions = tuple(dict.fromkeys([*report.cautions, *self.recorder.cautions, *said, *self.tuned()]))
        title = ", ".join(dict.fromkeys(names))
        other = self.other_bytes(done[-1][0], report)
        report = replace(report, title=title, launches=names, cautions=cautions, _other_bytes=other)
        return Simulated(report, runs=runs)

    def launch(self, one: Caught) -> Simulated:
        self.recorder.budget.keep_time()
        return super().launch(one)

    def other_bytes(self, last: Caught, report: Report) -> int:
        """What it takes to get as far as `last`, beside the tensors of the report."""
        launches = self.launches[: self.launches.index(last) + 1]
        names = (cell.tensor for one in launches for argument in one.arguments for cell in argument.cells)
        held = self.recorder.given | {name: self.first[name] for name in names if name}
        return sum(held[name].nbytes for name in held.keys() - {tensor.name for tensor in report.tensors})

    def tunes_a_table(self) -> bool:
        """Whether a later launch may get other integers if an autotuner chooses otherwise."""
        tuned, tables = set[str](), set[str]()
        for caught in self.launches:
            if not tables.isdisjoint(cell.tensor for one in caught.arguments for cell in one.cells):
                return True
            if caught.spare:
                tuned |= {name for name in self.outputs(caught) if not is_float(self.first[name].dtype)}
            else:
                tables |= tuned
        return False

    def tuned(self) -> Iterator[str]:
        if any(caught.spare for caught in self.launches):
            yield "Each of an autotuner's configurations counts as a launch, since any of them may win."

    @cached_property
    def alike(self) -> list[list[Caught]]:
        """The launches, grouped where only their floats, or which arrays of one size they get, differ."""
        groups: dict[object, list[Caught]] = {}
        fills = dict[str, int]()  # by tensor of integers: when it was last filled

        def told(cell: Cell) -> object:
            if cell.tensor is None:
                return cell.exact if cell.size > 1 else cell.bits
            return cell.bits, self.first[cell.tensor].nbytes, fills.get(cell.tensor)

        for k, action in enumerate(self.recorder.actions):
            if isinstance(action, Caught):
                launch, cells = action.launch, (cell for one in action.arguments for cell in one.cells)
                key = (
                    action.kernel,
                    launch.grid,
                    launch.block,
                    launch.shared,
                    action.mistake,
                    *map(told, cells),
                )
                groups.setdefault(key, []).append(action)
            elif not is_float(action.contents.dtype):
                fills[action.tensor] = k
        return list(groups.values())

    def telling(self) -> list[Caught]:
        step = -(-len(self.alike) // MAX_DIFFERENT)
        return [caught for group in self.alike[::step] for caught in (group[0], group[-1])]

    def doubts(self, runs: written.Runs) -> Iterator[str]:
        """Why finding nothing would not show that the launcher is clean."""
        yield from self.recorder.doubts
        if len(self.alike) > MAX_DIFFERENT:
            yield (
                f"The launcher makes {len(self.alike):,} different launches, and only {len(self.chosen)} "
                f"were checked. Shorten its loop to {MAX_DIFFERENT}."
            )
        memories = [memory for simulation in runs.simulations for memory in simulation.tensors.values()]
        for name, doubt in self.recorder.if_cut_short:
            reach = max((m.footprint.reach or 0 for m in memories if m.name == name), default=0)
            if reach < self.first[name].size // 2:
                yield doubt

    def name(self, caught: Caught) -> str:
        return cpp_name(caught.kernel.name or caught.kernel.file)

    def where(self, caught: Caught) -> str:
        return f"{caught.place}, with {caught.configuration}" if caught.configuration else str(caught.place)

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
                observed=dict.fromkeys(BUILDS, "wrong") if caught.mistake else report.observed,
                findings=(replace(finding, file=place.file, line=place.line),),
                sources={place.file: place.text, **report.sources},
            )
        )
