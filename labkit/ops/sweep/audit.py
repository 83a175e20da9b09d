"""The audit of lesson 06. Each decision is an edit of a snippet, and is judged by running that edit."""

import math
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from labkit.ops.domain import Domain, Size
from labkit.ops.exercise import edited
from labkit.ops.op import Op, Setting, Settings
from labkit.ops.tensors import call, host_call, shape_setting
from wrapcheck import Expect, Kernel, LabkitError, Report, Step, Tensor, parse_shape

Shape = tuple[int, ...]
DECISIONS = ("widen", "cast first", "guard", "leave")
MAX_EXPONENT = 36
_SIDE = 2**MAX_EXPONENT
_SHAPES = Domain("shape={rows},{columns}", {"rows": Size(3, _SIDE), "columns": Size(5, _SIDE)}, most=_SIDE)
# Either side of a size check on the count, and a count that fits in an `int` while its bytes do not.
_EDGES = ((1, 2**31 - 1), (2**15, 2**14), (1, 2**31))
# For each snippet: the product whose first factor "cast first" casts, and what a pass is told.
SNIPPETS = {
    "a": ("(rows - 1) * pitch", "The product has 64 bits already, but `pitch` lost its high bits before it."),
    "b": ("blockIdx.x * blockDim.x", "The grid is fixed, so `first` stays below 2^20. Only `i` grows."),
    "c": ("blockIdx.x * blockDim.x", "Both factors are unsigned and 32 bits wide, whatever `i` is."),
    "d": (
        "rows * columns",
        "The library takes an `int`. Short of replacing it, you can only refuse the size.",
    ),
    "e": ("rows * columns", "Each value is brought into a small range in 64 bits, and only then narrowed."),
    "f": ("row * columns", "The product has 64 bits, so `row` itself must pass 2^31 - 1 to do harm."),
    "g": (
        "m * n",
        "The size check covers each dimension, but not the product. Widening or a cast fixes that.",
    ),
    "h": ("total * dims", "`axis` counts dimensions, not elements."),
}
_SIZE_CHECK = '    REQUIRE(rows * columns <= INT_MAX, "there are more than 2147483647 elements");\n'


def _decided(text: str, settings: Settings) -> str:
    """A snippet's text, with the edit that a decision stands for."""
    product = SNIPPETS[settings["snippet"]][0]
    factor, _, rest = product.rpartition(" * ")
    return {
        "widen": re.sub(r"\bint (?=\w+ =)", "int64_t ", text),
        "cast first": edited(text, [(product, f"int64_t({factor.strip('()')}) * {rest}")]),
        "guard": re.sub(r"void (prepare|launch)\(.*\{\n", lambda head: head[0] + _SIZE_CHECK, text),
        "leave": text,
    }[settings["decision"]]


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    shape = settings["shape"]
    if len(shape) != 2 or not 1 <= math.prod(shape) <= 2**MAX_EXPONENT:
        raise LabkitError(f"give a shape as rows, columns, with 1 to 2^{MAX_EXPONENT} elements in all")
    sizes = {"rows": shape[0], "columns": shape[1]}
    if "void copy(" not in code.source:
        return [host_call(code, "prepare", sizes)]
    x = Tensor(shape, fill="pattern")
    return [call(code, "launch", x.dtype, {"x": x, "out": Tensor(shape), **sizes}, {"out": Expect(x.wide)})]


AUDIT = Op(
    name="sweep/audit",
    summary="the snippets of lesson 06's audit",
    lesson=6,
    pull_request=76107,
    listed=False,
    versions=("buggy",),
    settings=(
        shape_setting("3,5", "rows and columns"),
        Setting("snippet", "a", "which snippet", choices=tuple(SNIPPETS)),
        Setting("decision", "leave", "the edit to make to it", choices=DECISIONS),
    ),
    steps=_steps,
    answer=_decided,
    file=lambda _, settings: f"snippets/{settings['snippet']}.cu",
)


@dataclass(frozen=True)
class Judgement:
    """What the runs say of one answer."""

    complaint: str | None  # about the decision; None if it is right
    evidence: Report | None  # the run behind that complaint
    tried: Report  # the unedited snippet at the learner's shape
    shape_is_right: bool  # it breaks the snippet, or nothing does
    edit: dict[Shape, Report]  # the edited snippet at the boundaries and at the learner's shape

    @property
    def passed(self) -> bool:
        return self.complaint is None and self.shape_is_right

    @property
    def undecided(self) -> bool:
        """A run is inconclusive, and the edit was not seen to fail."""
        verdicts = {report.verdict for report in self.edit.values()}
        return "bug" not in verdicts and "inconclusive" in verdicts | {self.tried.verdict}


@cache
def _boundaries() -> list[Shape]:
    small, large = (
        [parse_shape(case["shape"]) for case in cases] for cases in (_SHAPES.small(), _SHAPES.large())
    )
    return [*small, *_EDGES, *large]


@lru_cache(maxsize=128)
def _run(snippet: str, decision: str, shape: Shape) -> Report:
    report = AUDIT.run(snippet=snippet, decision=decision, shape=shape)
    return replace(report, title=f"snippet {snippet} ({decision}) shape={shape[0]},{shape[1]}")


def _failure(runs: dict[Shape, Report]) -> Report | None:
    """The first run with a bug, or else the first that is inconclusive."""
    failures = (report for report in runs.values() if report.verdict != "clean")
    return min(failures, key=lambda report: report.verdict != "bug", default=None)


def _refused(runs: dict[Shape, Report]) -> set[Shape]:
    return {shape for shape, report in runs.items() if "rejected" in report.outcome.values()}


def judge(snippet: str, decision: str, shape: Shape | str) -> Judgement:
    """A decision is right if its edit is clean, was needed, and refuses no size that another edit serves."""
    given = AUDIT.parse({"snippet": snippet, "decision": decision, "shape": shape})

    def runs(edit: str) -> dict[Shape, Report]:
        return {size: _run(given["snippet"], edit, size) for size in (given["shape"], *_boundaries())}

    before, after = runs("leave"), runs(given["decision"])
    harmless, complaint = _failure(before) is None, None
    if evidence := _failure(after):
        complaint = "It has a bug." if given["decision"] == "leave" else "It still has a bug after your edit."
        complaint = complaint if evidence.verdict == "bug" else "A run is inconclusive."
    elif harmless and given["decision"] != "leave":
        complaint = "Your edit fixes nothing: the snippet was clean at every shape that was run."
    elif _refused(after) - _refused(before):
        others = (runs(edit) for edit in DECISIONS)
        if any(not _failure(other) and _refused(other) < _refused(after) for other in others):
            complaint = "That is safe, but it refuses shapes that another edit makes work."
    tried = before[given["shape"]]
    return Judgement(complaint, evidence, tried, harmless or tried.verdict == "bug", after)
