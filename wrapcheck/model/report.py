"""What a run found, as plain data. `words` puts it in sentences."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from wrapcheck.model.terminal import report_text
from wrapcheck.model.verdict import Unproved, Verdict, decide

Outcome = Literal["ok", "wrong", "out_of_bounds", "launch_failed", "rejected", "crash", "hang", "unknown"]
Build = Literal["debug", "optimized"]
BUILDS: tuple[Build, Build] = ("debug", "optimized")
Kind = Literal[
    "overflow",  # arithmetic left its type's range
    "narrowing",  # a cast, an assignment or a parameter dropped the high bits
    "out_of_bounds",  # an out-of-bounds access that no wrapped value explains
    "misaligned",
    "launch",  # a grid or block that CUDA refuses, with no wrapped value behind it
    "argument",  # CuPy was given a scalar that the kernel reads as another type
    "hang",
    "divide_by_zero",
    "assert",
    "race",  # on shared memory
    "unwritten",  # against the reference; may have no line
    "wrong_value",  # against the reference; may have no line
]
# Where a wrapped value did harm. "handed_on": host code passed it to a launch or a library call.
Sink = Literal["address", "comparison", "float", "divisor", "store", "bits", "handed_on"]
# Outputs with a reference are right, wrong or unwritten; other tensors are only read or written.
State = Literal["right", "wrong", "unwritten", "read", "written"]


@dataclass(frozen=True)
class Site:
    """A line of source, and what the instruction there does to a value that does not fit."""

    file: str
    line: int | None
    kind: Kind = "overflow"
    bits: int = 32
    variable: str | None = None
    expression: str | None = None


@dataclass(frozen=True)
class Finding:
    """One thing that went wrong. For a wrap, the line and the values are those where it happened."""

    kind: Kind
    line: int | None = None
    file: str | None = None
    exact: int | None = None
    machine: int | None = None
    block: tuple[int, int, int] | None = None  # None in host code
    thread: tuple[int, int, int] | None = None
    bits: int = 32  # the width that was kept
    variable: str | None = None
    sink: Sink | None = None
    use_file: str | None = None  # where the sink is
    use_line: int | None = None
    tensor: str | None = None  # the tensor accessed or checked
    index: int | None = None  # the element of it that the machine touched, or that is wrong
    message: str = ""  # one plain sentence
    undefined: bool = False  # signed overflow that is a bug for that alone: no build need have gone wrong
    question: bool = False  # a wrap that may be intentional, and so makes the verdict inconclusive
    expression: str | None = None  # what wrapped, rebuilt from the compiled code


@dataclass(frozen=True)
class Variable:
    """A source variable's value. `exact` is set only where it differs from what the machine holds."""

    name: str  # "" for the unnamed result of an expression
    value: int | float | str  # a pointer reads "x + 12" or "null"
    exact: int | str | None = None
    bits: int | None = None  # integers only
    type: str = ""


@dataclass(frozen=True)
class TraceStep:
    """One source line as the failing thread ran it."""

    file: str
    line: int
    changed: tuple[Variable, ...] = ()  # what this line assigned
    note: str = ""  # "reads x[12]", "2,040 iterations skipped", "the thread ends"
    marked: bool = False  # the value wrapped, or did its harm, here
    host: bool = False  # a line of the launcher, before the kernel starts
    scope: str = ""  # tells one call of a device function from another; "" in the kernel itself


@dataclass(frozen=True)
class Span:
    start: int
    stop: int
    state: State


@dataclass(frozen=True)
class TensorMap:
    """What is known of one tensor. Elements in no span were not sampled.

    A GPU's map is coarse: a span is right only if all of it is, and otherwise takes its commonest fault.
    """

    name: str
    shape: tuple[int, ...]
    dtype: str
    size: int
    spans: tuple[Span, ...] = ()
    strays: tuple[int, ...] = ()  # element indices outside 0..size-1 that were accessed
    reach: int | None = None  # the highest element touched
    complete: bool = False  # every element was checked
    read: bool = False  # the simulator saw some element read
    updated: bool = False  # one launch both changed it and loaded from it, other than by atomics alone


@dataclass(frozen=True)
class Answer:
    """A one-element result, such as allclose's flag. `value` is None if the run died before giving one."""

    name: str
    value: bool | int | float | None
    expected: bool | int | float


@dataclass(frozen=True)
class Evidence:
    """How the result was got."""

    backend: Literal["sim", "gpu", "recorded"]
    blocks_run: int
    blocks_total: int
    arch: str = ""
    nvrtc: str = ""
    trips_skipped: bool = False
    reference: bool = False  # values were compared with a reference
    host_only: bool = False  # only host code ran, simulated as written
    device: str | None = None  # the GPU, for gpu and recorded
    cuda: str | None = None
    simulated: Mapping[Build, Outcome] | None = None  # for gpu and recorded: the simulator on that target
    sanitizer: str | None = None  # compute-sanitizer's verdict, where one was recorded
    clang: str = ""  # its release, if clang made the PTX; `nvrtc` is then empty
    triton: str = ""  # likewise
    nvcc: str = ""  # likewise
    nvvm: str = ""  # likewise, for a .ptx file from either of NVIDIA's compilers
    # At this launch, no thread on any iteration has an overflow that reaches a sink, or leaves a tensor.
    proved: bool = False
    exhaustive: bool = False  # that was shown by running every thread, and not by the prover


@dataclass(frozen=True)
class Excused:
    """A wrap that the user has marked as intentional, and that the verdict assumes to be so."""

    file: str
    line: int
    rule: str = "marked"


class Bound(NamedTuple):
    """The product of these sizes is at most this."""

    names: tuple[str, ...]
    most: int

    def holds(self, sizes: Mapping[str, int]) -> bool:
        return math.prod(sizes[name] for name in self.names) <= self.most

    def __str__(self) -> str:
        return f"{' * '.join(self.names)} <= {self.most}"


@dataclass(frozen=True)
class SizeMap:
    """Shapes of two sizes that were run, and the region that is proved."""

    names: tuple[str, ...]
    points: tuple[tuple[int, int, Verdict], ...]
    low: int
    high: int
    limits: tuple[Bound, ...] = ()  # beside `low` and `high`, these bound the shapes that were looked at
    proved: tuple[Bound, ...] | None = None  # every shape within these bounds is proved


@dataclass(frozen=True)
class SizeSearch:
    """What varying one size or several found. With several, `smallest` stands for `first_failing`."""

    name: str
    first_failing: int | None
    last_passing: int | None  # the size just below it
    up_to: int
    tried: tuple[tuple[Any, Outcome], ...]  # each size or tuple of sizes that was run, with the debug outcome
    doubt: str = ""  # why it stopped early
    gpu_bytes: int | None = None  # of the tensors, at the first failing size
    limit: int | None = None  # the launch file accepts that larger sizes fail
    names: tuple[str, ...] = ()
    from_: int = 1
    elements: int = 0  # the most that a tensor has, in the range
    all_sizes: bool = False  # the verdict is proved for every size in the range
    smallest: Mapping[str, int] | None = None  # of the failing sizes that were found
    safe_if: str | None = None  # a Python expression. Within the range, the launch is proved where it holds.
    bounds: tuple[Bound, ...] = ()  # the same condition
    why_sampled: str = ""  # what kept the prover from settling all sizes
    unproved_outputs: tuple[str, ...] = ()  # they are known to be written in full only at the sizes tried
    map: SizeMap | None = None

    @property
    def accepted(self) -> bool:
        """Whether the sizes that were tried pass up to the limit, and reach it without being refused."""
        if self.limit is None or self.limit < self.tried[0][0] or (self.limit, "rejected") in self.tried:
            return False
        ends = [self.first_failing, *(size for size, outcome in self.tried if outcome == "unknown")]
        return all(size > self.limit for size in ends if size) and self.tried[-1][0] >= self.limit

    @property
    def shown(self) -> int:
        """The size to report on: the first that fails, unless that is accepted; or the largest that ran."""
        if self.accepted and (self.first_failing or self.doubt or "unknown" in dict(self.tried).values()):
            return int(max(size for size, _ in self.tried if size <= (self.limit or 0)))
        return self.first_failing or int(self.tried[-1][0])


@dataclass(frozen=True, repr=False)
class Report:
    """The result of a run. The first finding is the root cause."""

    title: str
    observed: Mapping[Build, Outcome]  # what each build did in the blocks that ran
    evidence: Evidence
    findings: tuple[Finding, ...] = ()
    refusal: str = ""  # what a size check or the driver said
    notes: tuple[str, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)  # file name to text; the main file first
    trace: tuple[TraceStep, ...] = ()  # the first finding's thread
    tensors: tuple[TensorMap, ...] = ()
    handed_on: tuple[Variable, ...] = ()  # the numbers that host code passed on
    answer: Answer | None = None
    printed: str = ""  # the kernel's printf output, from the blocks that ran
    search: SizeSearch | None = None
    launches: tuple[str, ...] = ()  # the kernels that a launcher started, in order
    cautions: tuple[str, ...] = ()  # what is worth knowing beside the verdict, and cannot change it
    unproved: tuple[Unproved, ...] = ()
    excused: tuple[Excused, ...] = ()
    allow_unproved: bool = False  # the user accepts sampling in place of a proof
    _other_bytes: int = 0  # of a launcher's tensors that `tensors` does not show

    def __post_init__(self) -> None:
        """Nothing is proved while something is found or open. Once there is a bug, the rest is moot."""
        if self.evidence.proved and (self.findings or self.unproved):
            object.__setattr__(self, "evidence", replace(self.evidence, proved=False, exhaustive=False))
        if self.verdict == "bug":
            object.__setattr__(self, "unproved", ())
            object.__setattr__(self, "findings", tuple(sorted(self.findings, key=lambda f: f.question)))

    @property
    def verdict(self) -> Verdict:
        return decide(self.findings, self.unproved, self.allow_unproved)

    @property
    def outcome(self) -> Mapping[Build, Outcome]:
        """What each build does. A simulation that is inconclusive cannot say."""
        if self.verdict == "inconclusive" and self.evidence.backend == "sim":
            return dict.fromkeys(BUILDS, "unknown")
        return self.observed

    @property
    def message(self) -> str:
        """Why the verdict is inconclusive; or else what a size check or the driver said."""
        if self.verdict != "inconclusive":
            return self.refusal
        first = min(self.unproved, key=lambda entry: (not entry.blocking, entry.line is not None))
        return first.sentence(next(iter(self.sources), ""))

    @property
    def first_failing(self) -> int | None:
        """After a search with `vary`: the smallest size that fails, or None."""
        return self.search.first_failing if self.search else None

    @property
    def gpu_bytes(self) -> int:
        """What its tensors take as plain allocations."""
        bits = (re.search(r"\d+", tensor.dtype) or "8" for tensor in self.tensors)
        shown = sum(t.size * int(width[0]) // 8 for t, width in zip(self.tensors, bits, strict=True))
        return shown + self._other_bytes

    def to_json(self) -> dict[str, Any]:
        """Everything but the sources and the trace, ready for `json.dumps`."""
        hidden = ("observed", "refusal", "sources", "trace", "_other_bytes")
        data = {name: getattr(self, name) for name in ("title", "verdict", "outcome", "message")}
        data |= {name: value for name, value in asdict(self).items() if name not in hidden}
        for finding in data["findings"]:  # host code is simulated as one thread
            finding["host"] = finding["line"] is not None and finding["block"] is None
            if finding["host"]:
                finding["block"] = finding["thread"] = (0, 0, 0)
        return data | ({"first_failing": self.first_failing} if self.search else {})

    def __str__(self) -> str:
        return report_text(self)

    def __repr__(self) -> str:
        outcomes = ", ".join(f"{build}: {outcome}" for build, outcome in self.outcome.items())
        return f"<Report {self.title}: {self.verdict} ({outcomes}; {self.evidence.backend})>"
