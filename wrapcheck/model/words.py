"""What a Report says, in plain sentences. The terminal and the notebook share them, so they are ASCII."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Mapping

from wrapcheck.model.policy import MARK
from wrapcheck.model.report import Answer, Build, Evidence, Finding, Outcome, Report, SizeSearch, Variable

OUTCOMES: dict[Outcome, str] = {
    "ok": "ok",
    "wrong": "silently wrong",
    "out_of_bounds": "out of bounds",
    "launch_failed": "launch failed",
    "rejected": "rejected by a size check",
    "crash": "crash",
    "hang": "hang",
    "unknown": "unknown",
}
SIMULATED_CAUSE = "The GPU gave the outcome. The line and its cause come from the simulator."
HARM = {
    "address": "used as an address",
    "comparison": "compared",
    "float": "turned into a float",
    "divisor": "used as a divisor",
    "store": "stored",
    "bits": "used as plain bits",
    "handed_on": "handed on",
}
_MAX_OPEN = 6
_CAUSE = {
    "overflow": "overflows {bits} bits",
    "narrowing": "is cut to {bits} bits",
    "out_of_bounds": "out-of-bounds access",
    "misaligned": "misaligned access",
    "race": "race on shared memory",
    "launch": "refused launch",
    "argument": "argument passed wrongly",
    "hang": "endless loop",
    "divide_by_zero": "division by zero",
    "assert": "failed assertion",
    "unwritten": "output never written",
    "wrong_value": "wrong value",
}


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def memory(size: int) -> str:
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(max(size.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{size / 1024**power:,.1f} {units[power]}" if power else count(size, "byte")


def line(main: str, file: str | None, number: int | None) -> str:
    return f"line {number}" + (f" of {file}" if file != main else "")


def cause(finding: Finding) -> str:
    """A finding in a few words."""
    phrase = _CAUSE[finding.kind].format(bits=finding.bits)
    if finding.kind in ("overflow", "narrowing"):
        return f"{finding.variable or finding.expression or 'a value'} {phrase}"
    return phrase


def headline(report: Report) -> str:
    """What happened, in one sentence."""
    if report.findings and report.findings[0].question:
        first = report.findings[0]
        place = line(next(iter(report.sources), ""), first.file, first.line)
        return f"L{place[1:]} wraps; fix it, or mark it if that is intended. {first.message}"
    if report.findings:
        return report.findings[0].message or f"Found: {cause(report.findings[0])}."
    if report.verdict != "clean" or "rejected" in report.outcome.values():
        return ""  # the outcome and the message say it
    evidence = report.evidence
    if not evidence.proved:
        if evidence.backend != "sim" or not evidence.blocks_total:
            return "Not proved, but nothing went wrong in this run."
        whole = evidence.blocks_run == evidence.blocks_total
        ran = (
            "Every block ran"
            if whole
            else f"{evidence.blocks_run:,} of {evidence.blocks_total:,} blocks were sampled"
        )
        skipped = ", with iterations skipped" * evidence.trips_skipped
        return f"Not proved. {ran}{skipped}, and no fault or wrap was seen there."
    blocks = evidence.blocks_total
    whom = (
        "this host code"
        if evidence.host_only
        else f"all {blocks:,} blocks"
        if blocks > 1
        else "the one block"
    )
    claim = f"no {'unmarked ' if report.excused else ''}index overflows, and no access leaves its tensor."
    return f"Proved for {whom}: {claim}"


def proof_status(report: Report) -> str:
    """Whether a clean verdict is proved, in a word or two."""
    return "" if report.verdict != "clean" else "proved" if report.evidence.proved else "not proved"


def reservations(report: Report) -> list[tuple[str, str]]:
    """The marked wraps that the verdict assumes, and what is open beside the report's own message."""
    main, said = next(iter(report.sources), ""), list[tuple[str, str]]()
    if report.excused:
        lines = ", ".join(line(main, wrap.file, wrap.line) for wrap in report.excused)
        said.append(("Assumed", f"The wrap on {lines} is marked as intentional."))
    sentences = dict.fromkeys(entry.sentence(main) for entry in report.unproved)
    others = [sentence for sentence in sentences if sentence != report.message]
    said += [("Open", sentence) for sentence in others[:_MAX_OPEN]]
    if others[_MAX_OPEN:]:
        said.append(("Open", f"And {count(len(others) - _MAX_OPEN, 'more line')}."))
    return said


TROUBLESHOOTING = "docs/check/troubleshooting.md, in labkit's repository, explains each inconclusive result."


def next_steps(report: Report) -> list[str]:
    """What to do about an inconclusive verdict."""
    if report.verdict != "inconclusive":
        return []
    main = next(iter(report.sources), "")
    steps = list(dict.fromkeys(entry.advice for entry in report.unproved if entry.advice))
    if wraps := [entry for entry in report.unproved if entry.kind == "wrap"]:
        places = list(dict.fromkeys(e.line if e.file == main else f"{e.file}:{e.line}" for e in wraps))
        mark = f"# {MARK}" if report.evidence.triton else f"// {MARK}"
        steps.append(
            f"If a wrap is not intended, compute the value in a wider type. If it is, end its line with "
            f'`{mark}`, or add `"wraps": {json.dumps(places)}` to the launch file.'
        )
    if not any(entry.blocking for entry in report.unproved):
        steps.append(
            "No fault and no wrap was seen in the blocks that ran. To accept that in place of a proof, pass "
            '`--allow-unproved` or `allow_unproved=True`, or add `"allow_unproved": true` to the launch '
            "file. `--require-proof` overrides all three."
        )
    return steps


def sizes(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {value:,}" for name, value in values.items())


def place_of(place: tuple[str, int] | None) -> str:
    return f"on line {place[1]} of {place[0]}, " if place else ""


def size_range(search: SizeSearch) -> str:
    names = " and ".join(search.names)
    ends = f"from {search.from_:,} to {search.up_to:,}"
    return f"{names} {ends}, with up to {search.elements:,} elements in a tensor"


def searched(search: SizeSearch) -> str:
    """What a search over sizes found: the first thing to say of it."""
    name = search.name
    if search.all_sizes:
        found = f"Proved for all sizes: {size_range(search)}."
    elif search.smallest is None:
        top = search.up_to if search.names[1:] else search.tried[-1][0]
        found = f"No size that was tried fails, for {name} up to {top:,}. "
        found += f"Only those {len(search.tried)} sizes were checked."
    elif search.names[1:]:
        found = f"Smallest failing shape found: {sizes(search.smallest)}."
    else:
        passes = (
            search.last_passing and (search.last_passing, "unknown") not in search.tried and not search.doubt
        )
        below = f"; {name} = {search.last_passing:,} passes" if passes else ""
        found = f"First failing size: {sizes(search.smallest)}{below}."
    if search.gpu_bytes:
        found += f" Its tensors take {memory(search.gpu_bytes)} of GPU memory."
    if search.limit is not None:
        stands = "holds" if search.accepted else "was not shown to hold"
        stands = "does not hold" if search.first_failing and not search.accepted else stands
        found += f" The accepted limit, {name} = {search.limit:,}, {stands}."
    return f"{found} The search stopped {search.doubt}" if search.doubt else found


def size_check(search: SizeSearch) -> str:
    return f"`{search.safe_if}`. Under that condition the launch is proved, for {size_range(search)}."


def search_notes(search: SizeSearch) -> list[str]:
    """The small print of a search."""
    notes = []
    if not search.names[1:]:
        ranges = []
        for outcome, points in itertools.groupby(search.tried, key=lambda point: point[1]):
            first, *rest = (size for size, _ in points)
            ranges.append(f"{first:,} to {rest[-1]:,}: {outcome}" if rest else f"{first:,}: {outcome}")
        notes.append(
            f"Outcome by {search.name}, simulated in the debug build: {'; '.join(ranges)}. "
            f"That is at the {len(search.tried)} sizes tried."
        )
    if search.why_sampled:
        notes.append(
            f"The sizes could not be settled all at once, because {search.why_sampled}. So only the sizes "
            "that were tried are proved: those on a ladder, either side of where a count passes 2^31 or "
            "2^32, and by bisection below the first failure. A narrow band between them can be missed."
        )
    if search.unproved_outputs:
        outputs = " and ".join(f"`{name}`" for name in search.unproved_outputs)
        notes.append(
            f"The proof is about overflow and bounds. A gap in {outputs} was looked for only at the "
            "sizes that were tried."
        )
    return notes


def launches(kernels: Iterable[str]) -> str:
    times = Counter(kernels)
    return ", ".join(
        f"`{kernel}`" + (f" ({count:,} times)" if count > 1 else "") for kernel, count in times.items()
    )


def marks(report: Report, finding: Finding) -> dict[str, dict[int, str]]:
    """By file and line, what to write under the line where it went wrong and the line where that did harm."""
    main = next(iter(report.sources), "")
    found: dict[str, dict[int, str]] = {}
    places = [(finding.file, finding.line, cause(finding))]
    if finding.sink and finding.exact is not None:
        state = "wrapped" if finding.question else "wrong"
        harm = f"the {'undefined' if finding.undefined else state} value is {HARM[finding.sink]}"
        places.append((finding.use_file or finding.file, finding.use_line, harm))
    for file, line, label in places:
        if line and line <= report.sources.get(file or main, "").count("\n") + 1 and report.sources:
            lines = found.setdefault(file or main, {})
            lines[line] = f"{lines[line]}, and {label}" if line in lines else label
    return {file: lines for file, lines in found.items() if file in report.sources}


def place(finding: Finding) -> str:
    """The line, the thread and the element, as far as they are known."""
    parts = [f"{finding.file or 'the source'}, line {finding.line}"] if finding.line else []
    if finding.block is not None:
        parts.append(f"block {tuple(finding.block)}")
    if finding.thread is not None:
        parts.append(f"thread {tuple(finding.thread)}")
    if finding.tensor:
        parts.append(finding.tensor + ("" if finding.index is None else f"[{finding.index:,}]"))
    return "; ".join(parts)


def outcome_name(report: Report, build: Build) -> str:
    outcome = report.outcome.get(build, "unknown")
    if outcome == "launch_failed" and report.evidence.host_only:
        return "stopped by an error"
    if _is_lucky(report):
        return "right by luck"
    return OUTCOMES[outcome]


def _is_lucky(report: Report) -> bool:
    return report.verdict == "bug" and set(report.outcome.values()) == {"ok"}


def outcomes(report: Report) -> list[tuple[str, str]]:
    """Each build, or both at once where they agree, and what it does."""
    said = {
        build: f"{outcome_name(report, build)}. {_meaning(outcome, report)}"
        for build, outcome in report.outcome.items()
    }
    if {finding.kind for finding in report.findings} == {"misaligned"}:
        faults = (build for build, outcome in report.outcome.items() if outcome == "out_of_bounds")
        said |= dict.fromkeys(
            faults, "misaligned. A GPU faults on an access that is not aligned to its size."
        )
    if len(said) > 1 and len(set(said.values())) == 1:
        return [("Both builds", said["debug"])]
    if report.verdict == "bug" and report.outcome.get("optimized") == "ok":
        said["optimized"] = "ok. The optimizer hides the bug here; another target or compiler may not."
    first = "Build as written" if report.evidence.triton else "Debug build (-G)"
    return [(first if build == "debug" else "Optimized build", said[build]) for build in said]


def _meaning(outcome: Outcome, report: Report) -> str:
    evidence = report.evidence
    simulated = evidence.backend == "sim"
    if _is_lucky(report):
        return "The bug happens to leave this result right. With other data or another compiler it may not."
    if outcome == "wrong" and [finding.kind for finding in report.findings[:1]] == ["unwritten"]:
        return "It ends with no error, and part of an output keeps what it held before."
    if outcome == "wrong" and evidence.host_only:
        return "The host code carries on with a wrong number, and raises no error."
    if outcome == "wrong" and simulated and not evidence.reference:
        return "It raises no error, but it uses a value that differs from the exact one."
    if outcome == "launch_failed" and evidence.host_only:
        return "A later check in the host code refuses a number that had already gone wrong."
    if outcome == "out_of_bounds" and simulated:
        return "It reaches outside a tensor, which faults or silently hits whatever lies there."
    return {
        "ok": "It runs to the end, and nothing that was checked is wrong.",
        "wrong": "It ends with no error, and the result is wrong.",
        "out_of_bounds": "It reaches outside a tensor.",
        "launch_failed": "The launch is refused, so the kernel never runs.",
        "rejected": "The code refuses this size with an error, before any harm is done.",
        "crash": "The program is stopped.",
        "hang": "It never ends.",
        "unknown": "This run cannot tell whether the result is right.",
    }[outcome]


def both(outcome: Mapping[Build, Outcome]) -> str:
    if len(set(outcome.values())) == 1:
        return OUTCOMES[next(iter(outcome.values()))]
    return ", ".join(f"{OUTCOMES[result]} ({build})" for build, result in outcome.items())


def answer(result: Answer) -> str:
    if result.value is None:
        return f"the run ended before it set {result.name}; the right answer is {number(result.expected)}."
    if result.value == result.expected:
        return f"{result.name} is {number(result.value)}, which is right."
    return f"{result.name} is {number(result.value)}; the right answer is {number(result.expected)}."


def exact(variable: Variable) -> str:
    return number(variable.value if variable.exact is None else variable.exact)


def origin(evidence: Evidence) -> str:
    """How a result was got, in a few words."""
    if evidence.backend != "sim":
        return f"{'measured' if evidence.backend == 'gpu' else 'recorded'} on {evidence.device or 'a GPU'}"
    if evidence.host_only:
        return "simulated, host code only"
    if not evidence.blocks_run:
        return "simulated, no block ran"
    return f"simulated, {evidence.blocks_run:,} of {count(evidence.blocks_total, 'block')}"


def simulated_cause(report: Report) -> bool:
    """Whether a GPU's report blames a line, which no GPU can do."""
    return report.evidence.backend != "sim" and any(finding.line for finding in report.findings)


def method(report: Report) -> str:
    """How a result was got, in full, and how far it can be trusted."""
    evidence = report.evidence
    tools = [("target", evidence.arch), ("NVRTC", evidence.nvrtc), ("clang", evidence.clang)]
    tools += [("nvcc", evidence.nvcc), ("a PTX file from NVIDIA's NVVM, of CUDA", evidence.nvvm)]
    tools += [("Triton", evidence.triton), ("CUDA", evidence.cuda or "")]
    versions = ", ".join(f"{name} {value}" for name, value in tools if value)
    how = origin(evidence)
    said = [how[0].upper() + how[1:] + (f" ({versions})." if versions else ".")]
    if evidence.host_only or any(step.host for step in report.trace):
        said.append("Host code is simulated as written; a host compiler may differ.")
    if evidence.trips_skipped:
        said.append("Some iterations of a long loop were skipped.")
    if not evidence.host_only and evidence.blocks_run:
        compared = "Values were compared with a reference."
        said.append(compared if evidence.reference else "There is no reference to compare values with.")
    if simulated_cause(report):
        said.append(SIMULATED_CAUSE)
    if evidence.simulated:
        agrees = "agrees" if dict(evidence.simulated) == dict(report.outcome) else "says"
        said.append(f"For this target the simulator {agrees}: {both(evidence.simulated)}.")
    if evidence.sanitizer:
        said.append(f"compute-sanitizer: {evidence.sanitizer.rstrip('.')}.")
    if evidence.proved:
        if evidence.backend != "sim":
            said.append("The proof is the checker's, not the GPU's.")
        if evidence.exhaustive and not evidence.host_only:
            said.append("It was proved by running every thread.")
        where = "at these sizes" if report.search and report.search.all_sizes else "at this launch"
        said.append(
            f"The proof is about index arithmetic, {where} and with the data described. "
            "It says nothing of the values computed, of races, or of whether each loop ends."
        )
    elif report.verdict == "clean" and evidence.backend == "sim" and evidence.blocks_run:
        sampled = evidence.blocks_run < evidence.blocks_total or evidence.trips_skipped
        if sampled:
            said.append("Sampling is evidence, not proof.")
    return " ".join(said)


def reach(report: Report) -> str:
    """How far into each tensor a clean run got, where there is no proof."""
    if report.verdict != "clean" or report.evidence.proved or not report.evidence.blocks_run:
        return ""
    groups: dict[str, list[str]] = {}
    for tensor in report.tensors:
        if tensor.complete:
            how = "every element checked"
        elif tensor.reach is None:
            how = "not touched" if report.evidence.backend == "sim" else ""
        elif tensor.reach == tensor.size - 1:
            how = "to the last element"
        else:
            how = f"to element {tensor.reach:,} of {tensor.size:,}"
        groups.setdefault(how, []).append(tensor.name)
    return "; ".join(f"{', '.join(names)}: {how}" for how, names in groups.items() if how)
