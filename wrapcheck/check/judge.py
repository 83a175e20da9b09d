"""Decides a launch's verdict. The debug build says whether the source has a bug, and where; the optimized
build says what a GPU will do with it."""

from dataclasses import dataclass, replace

from wrapcheck import interp
from wrapcheck.check.build import SimulatedBuild
from wrapcheck.check.standing import Standing
from wrapcheck.check.subject import Subject
from wrapcheck.model.report import BUILDS, Build, Outcome, State, Verdict


@dataclass(frozen=True)
class Judgement:
    first: SimulatedBuild
    verdict: Verdict
    outcome: dict[Build, Outcome]
    events: list[tuple[interp.Simulation, interp.Event]]  # those that count, the root cause first
    bad: list[tuple[str, int, State]]  # elements that differ from the reference
    notes: list[str]
    doubt: str | None
    standing: Standing

    def after(self, causes: list[tuple[interp.Simulation, interp.Event]], compared: bool) -> "Judgement":
        """With what went wrong in the launcher. Unless values were `compared`, that is harm enough."""
        if not causes:
            return self
        outcome = {b: "wrong" if o == "ok" and not compared else o for b, o in self.outcome.items()}
        return replace(self, verdict="bug", outcome=outcome, events=causes + self.events)


def judge(subject: Subject, quick: bool, arch: str | None) -> Judgement:
    """`quick` leaves out the optimized build, whose outcome is then unknown."""
    first = SimulatedBuild(subject)
    standing = first.standing(arch)
    doubt = first.doubt(standing.proved)
    events = [(first.simulation, event) for event in first.simulation.bugs()]
    outcome: dict[Build, Outcome] = dict.fromkeys(BUILDS, first.outcome if subject.host else "unknown")
    outcome[subject.compiled.builds[0]], notes, bad = first.outcome, first.notes(), first.comparison.bad
    if subject.builds and subject.compiled.ptx().clang:
        notes.append(
            "NVRTC is not here, so clang compiled this. Only NVIDIA's compiler can say what the optimized "
            "build does, so that outcome is unknown."
        )
    if subject.compiled.ptx().triton and len(subject.builds) == 1:
        notes.append("Its tiles are so large that it ran only as written, and with 1,024 threads in a block.")
    if len(subject.builds) == 2 and not quick and (events or first.coverage.gave_up is None):
        second = SimulatedBuild(subject, first)
        outcome["optimized"] = second.outcome
        if not (events or bad) and second.outcome not in ("ok", "unknown"):
            outcome["debug"] = "unknown" if first.coverage.trips_skipped else first.outcome
            notes.append("Only the optimized build was seen to fail, so lines are approximate.")
            events = [(second.simulation, event) for event in second.simulation.bugs() if event.fault]
            bad = second.comparison.bad
        elif second.coverage.gave_up:
            notes.append(f"Optimized build: {second.coverage.gave_up}")
    verdict: Verdict = "bug" if events or bad else "inconclusive" if doubt else "clean"
    if verdict == "inconclusive":
        outcome = dict.fromkeys(BUILDS, "unknown")
    return Judgement(first, verdict, outcome, events, bad, notes, doubt, standing)
