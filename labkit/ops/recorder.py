"""Records each op on a GPU: every version, at its defaults and each preset, in both builds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labkit.ops import recordings
from labkit.ops.op import Op, Settings
from labkit.ops.recordings import Entry
from wrapcheck import Simulated, Step, ends_the_run, gpu, simulate_step

_BATCH = 8  # cases for one child process, and so the most that an interruption loses
_TIMEOUT = 90  # seconds; a debug build of 2^31 blocks is slow
_HEADROOM = 2 * 10**9  # bytes that the driver and the child's context take


@dataclass(frozen=True)
class Case:
    op: Op
    version: str
    settings: Settings  # as typed
    steps: Sequence[Step]

    def simulate(self, arch: str) -> list[Simulated]:
        """Its steps, up to the first that fails."""
        done = []
        for step in self.steps:
            done.append(simulate_step(step, arch))
            if ends_the_run(done[-1].report):
                break
        return done


def cases(op: Op) -> dict[str, Case]:
    """By fingerprint, so that two versions with the same code are recorded once."""
    found: dict[str, Case] = {}
    for settings in ({}, *(preset.settings for preset in op.presets)):
        parsed = op.parse(settings)
        for version in op.versions:
            steps = op.steps_of(version, parsed)
            if any(step.tensors and not step.cpu for step in steps):
                found.setdefault(
                    recordings.fingerprint(op.name, parsed, steps), Case(op, version, settings, steps)
                )
    return found


def record(ops: Sequence[Op], say: Callable[[str], None], into: Path | None = None) -> list[str]:
    """Records what is missing or has changed, and drops what is stale. Returns the disagreements.

    `into` is a folder to keep the files in, in place of the package.
    """
    device, disagreements = gpu.require(), []
    for op in ops:
        folder = into / op.folder.name if into else op.folder
        wanted = cases(op)
        known = recordings.read(op.folder) | recordings.read(folder)
        entries = {key: entry for key, entry in known.items() if key in wanted or entry["op"] != op.name}
        todo = [key for key in wanted if key not in entries]
        save = partial(recordings.write, folder, entries)
        if entries != known:
            save()
        for start in range(0, len(todo), _BATCH):
            keys = todo[start : start + _BATCH]
            entries.update(zip(keys, _measure([wanted[key] for key in keys], device), strict=True))
            save()
            say(f"{op.name}: {start + len(keys)} of {len(todo)} recorded")
        disagreements += [line for key in wanted for line in disagree(entries[key])]
    return disagreements


def _measure(batch: list[Case], device: gpu.Device) -> Iterator[Entry]:
    simulations = [case.simulate(device.arch) for case in batch]
    reasons = [_why_not(steps, device) for steps in simulations]
    ready = [step for steps, why in zip(simulations, reasons, strict=True) if not why for step in steps]
    jobs = [job for step in ready for job in step.jobs.values()]
    results = iter(gpu.measure(jobs, timeout=_TIMEOUT) if jobs else ())
    for case, steps, why in zip(batch, simulations, reasons, strict=True):
        entry: Entry = {"op": case.op.name, "version": case.version, "settings": dict(case.settings)}
        if why:
            yield entry | {"skipped": why}
            continue
        entry |= {"card": device.name, "cuda": device.cuda, "arch": device.arch, "steps": []}
        for step in steps:
            measured = {build: recordings.stored(next(results)) for build in step.jobs}
            entry["steps"].append(
                {"simulated": step.report.outcome, "measured": measured} if measured else None
            )
        # The sanitizer is slow, so it gets each main op's own bug and no more.
        if case.version == "buggy" and not case.settings and "/" not in case.op.name and steps[-1].jobs:
            entry["sanitizer"] = gpu.sanitize(steps[-1].jobs["optimized"])
        yield entry


def _why_not(steps: list[Simulated], device: gpu.Device) -> str | None:
    if "hang" in steps[-1].report.outcome.values():
        return "the kernel would never end, so it is not launched"
    needed = [gpu.bytes_needed(job) for step in steps for job in step.jobs.values()]
    if not needed:
        return "no kernel starts, so a GPU has nothing to show"
    if max(needed) > device.memory - _HEADROOM:
        return f"it needs {max(needed) / 1e9:,.0f} GB, more than the {device.name} has"
    return None


def disagree(entry: Entry) -> Iterator[str]:
    """A line for each build whose simulated outcome was not the GPU's."""
    settings = " ".join(f"{name}={value}" for name, value in entry["settings"].items())
    for run in filter(None, entry.get("steps", ())):
        for build, measured in run["measured"].items():
            if measured["outcome"] != run["simulated"][build]:
                outcomes = f"simulated {run['simulated'][build]}, measured {measured['outcome']}"
                yield f"{entry['op']} {entry['version']} {settings} ({build}): {outcomes}"
