"""Gathers the evidence on one launch. The build as written says whether the source has a bug, and where.
The optimized build says what a GPU will do with it."""

from dataclasses import dataclass, replace

from wrapcheck import interp
from wrapcheck.check.build import SimulatedBuild, merges_accesses
from wrapcheck.check.status import Status, doubt
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import MAX_MATH_CALLS, compile_kernel, is_slow_to_optimize, other_targets
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.report import BUILDS, Build, Outcome, State

Cause = tuple[interp.Simulation, interp.Event]
_MAX_ROUNDS = 12  # of assuming that the wraps which were asked about are intentional
_ONE_TARGET = "If you do not build for that target, name yours, as in `--arch compute_90`."


@dataclass(frozen=True)
class Judgement:
    first: SimulatedBuild
    outcome: dict[Build, Outcome]
    events: list[Cause]  # bugs and questions, the root cause first
    bad: list[tuple[str, int, State]]  # elements that differ from the reference
    notes: list[str]
    status: Status
    cautions: tuple[str, ...] = ()
    targets: tuple[tuple[str, SimulatedBuild], ...] = ()  # the others for which the code differs

    @property
    def harmed(self) -> bool:
        return bool(self.bad or self.first.race) or any(not event.question for _, event in self.events)

    def after(self, causes: list[Cause], compared: bool) -> "Judgement":
        """With what went wrong in the launcher. Unless values were `compared`, a bug there is harm enough."""
        outcome = self.outcome
        if not compared and any(not event.question for _, event in causes):
            outcome = {build: "wrong" if was == "ok" else was for build, was in outcome.items()}
        return replace(self, outcome=outcome, events=causes + self.events)


def judge(subject: Subject, quick: bool, arch: str | None) -> Judgement:
    """`quick` leaves out the optimized build, whose outcome is then unknown."""
    judged = _one_target(subject, quick)
    for kernel, target in other_targets(subject.compiled.kernel, arch):
        if judged.harmed:
            break
        try:
            compiled = compile_kernel(kernel, target)
            if [p.size for p in compiled.parameters] != [p.size for p in subject.compiled.parameters]:
                raise LabkitError("the kernel has other parameters there")
        except LabkitError as error:
            why = f"The code differs for {target}, and could not be checked: {str(error).splitlines()[0]}"
            judged = _with_open(judged, Status((doubt(why, _ONE_TARGET, blocking=False),)))
            continue
        other = _one_target(replace(subject, compiled=compiled), quick)
        if other.harmed:
            return replace(other, cautions=(f"This is the code for {target}, which differs from the rest.",))
        known = {(entry.file, entry.line) for entry in judged.status.unproved}
        unproved = tuple(
            replace(entry, why=f"for {target}, {entry.why}" if entry.line else f"For {target}: {entry.why}")
            for entry in other.status.unproved
            if entry.blocking or (entry.file, entry.line) not in known
        )
        judged = _with_open(judged, replace(other.status, unproved=unproved))
        notes = [*judged.notes, f"The code differs for {target}, which was checked too."]
        targets = (*judged.targets, (str(target), other.first))
        judged = replace(judged, events=judged.events + other.events, notes=notes, targets=targets)
    return judged


def _with_open(judged: Judgement, more: Status) -> Judgement:
    own = judged.status
    status = Status(
        own.unproved + more.unproved, own.excused + more.excused, own.exhaustive and more.exhaustive
    )
    return replace(judged, status=status)


def _one_target(subject: Subject, quick: bool) -> Judgement:
    first, events = _as_written(subject)
    compiled, status = subject.compiled, first.status()
    own = subject.policy.within(compiled.sources).lines
    status = replace(status, excused=tuple(one for one in status.excused if (one.file, one.line) in own))
    outcome: dict[Build, Outcome] = dict.fromkeys(BUILDS, first.outcome if subject.host else "unknown")
    outcome[compiled.builds[0]], notes, bad = first.outcome, first.uncompared(), first.comparison.bad
    unseen = ""  # why the optimized build may hide a misaligned access
    if subject.builds and compiled.ptx().is_hosted:
        notes.append(
            "This kernel was compiled with labkit's stand-in headers, which only clang can use. "
            "So the outcome of NVIDIA's optimized build is unknown."
        )
    elif subject.builds == ("debug",) and compiled.ptx().clang and is_slow_to_optimize(compiled):
        unseen = f"The kernel has over {MAX_MATH_CALLS} calls of the math library, so it was not optimized."
    elif subject.builds == ("debug",) and compiled.ptx().clang:
        notes.append(
            "NVRTC is not here, so only clang compiled this. Only NVIDIA's compiler can say what the "
            "optimized build does, so that outcome is unknown."
        )
    if compiled.ptx().triton and len(subject.builds) == 1:
        notes.append("Its tiles are so large that it ran only as written, and with 1,024 threads in a block.")
    harmed = bool(bad or first.simulation.bugs())
    if len(subject.builds) == 2 and not quick and (first.simulation.bugs() or not first.coverage.gave_up):
        second = SimulatedBuild(first.subject, first)
        outcome["optimized"] = second.outcome
        if not harmed and second.outcome not in ("ok", "unknown"):
            outcome["debug"] = "unknown" if first.coverage.trips_skipped else first.outcome
            notes.append("Only the optimized build was seen to fail, so lines are approximate.")
            events += [(second.simulation, event) for event in second.simulation.bugs() if event.fault]
            bad = second.comparison.bad
        elif second.coverage.gave_up:
            notes.append(f"Optimized build: {second.coverage.gave_up}")
            if merges_accesses(compiled):
                unseen = "The optimized build has wider accesses, and did not run to its end."
    if unseen and not subject.host:
        why = f"{unseen} A misaligned access that only the optimizer makes could be missed."
        entry = doubt(why, "Check a shorter kernel, or a smaller launch.", blocking=False)
        status = replace(status, unproved=(*status.unproved, entry))
    return Judgement(first, outcome, events, bad, notes, status)


def _as_written(subject: Subject) -> tuple[SimulatedBuild, list[Cause]]:
    """The first build's last run, and what all its runs found.

    A wrap that is only a question hides those after it. So the launch runs again with that line taken to be
    marked, until no new line is asked about.
    """
    asked: list[Cause] = []
    for _ in range(_MAX_ROUNDS):
        build = SimulatedBuild(subject)
        simulation, policy = build.simulation, subject.policy
        found = [(simulation, event) for event in simulation.found()]
        sites = (simulation.site(event.origin) for _, event in found if event.origin)
        lines = {(site.file, site.line or 0) for site in sites} - policy.lines
        if simulation.bugs() or build.comparison.bad:
            return build, found + asked
        asked = sorted(asked + found, key=lambda cause: cause[1].origin)
        if not lines:
            break
        subject = replace(subject, policy=replace(policy, lines=policy.lines | lines))
    return build, asked
