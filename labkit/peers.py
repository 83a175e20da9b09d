"""What the usual tools, and labkit, say of lesson 10's programs."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from labkit import ops, views
from labkit.ops import peers, recordings
from labkit.views.markup import AMBER, BLUE, View, aside, fold, grid, para, pre, tint
from wrapcheck import LabkitError, Unavailable, compile_kernel, hosted

_WARNING = r"^\w+\.cu[:(]\d+.*warning: .*"
_SANITIZER = r"^=+ (?:Invalid|Program hit|Uninitialized|Host API) .*"


class _Tool(NamedTuple):
    label: str
    recording: str  # its name in tools/peers.py; "" for one that runs here
    alarm: str  # is found in its words if it complains


_TOOLS = {
    "nvcc": _Tool("nvcc -Xcompiler -Wconversion", "nvcc", _WARNING),
    "clang": _Tool("clang -Wconversion", "", _WARNING),
    "clang-tidy": _Tool("clang-tidy", "clang-tidy", _WARNING),
    "ubsan": _Tool("UBSan", "ubsan", r".*runtime error: .*"),
    "launch": _Tool("cudaGetLastError", "plain", r"^cudaGetLastError: cudaError.*"),
    "wait": _Tool("cudaDeviceSynchronize", "plain", r"^cudaDeviceSynchronize: cudaError.*"),
    "memcheck": _Tool("compute-sanitizer", "memcheck", _SANITIZER),
    "initcheck": _Tool("compute-sanitizer --tool initcheck", "initcheck", _SANITIZER),
    "test": _Tool("A test of the last element", "plain", r"(?s)\A(?!.*^the last element: 1$)"),
    "labkit": _Tool("labkit", "", ""),
}


class _Reading(NamedTuple):
    text: str
    origin: str
    alarm: bool | None  # None: it cannot tell


@dataclass(frozen=True, repr=False)
class Comparison(View):
    """What `compare_tools` returns."""

    _readings: dict[str, dict[str, _Reading]] = field(default_factory=dict)  # by tool and program

    def alarms(self, tool: str) -> tuple[str, ...]:
        """The programs of which this tool complains."""
        return tuple(program for program, reading in self._of(tool).items() if reading.alarm)

    def said(self, tool: str, program: str) -> View:
        """The tool's own words."""
        if (reading := self._of(tool).get(program)) is None:
            raise LabkitError(f"{program!r} was not compared: use one of {', '.join(self._of(tool))}")
        text, head = reading.text or "(nothing)", f"{_TOOLS[tool].label} on {program}.cu. {reading.origin}"
        wrapped = f'<span style="white-space:pre-wrap">{escape(text)}</span>'
        return View(aside(escape(head)) + pre(wrapped), f"{head}\n{text}")

    def only(self, *tools: str) -> "Comparison":
        """The rows of these tools."""
        return _drawn({tool: self._of(tool) for tool in tools})

    def _of(self, tool: str) -> dict[str, _Reading]:
        if tool not in self._readings:
            raise LabkitError(
                f"there is no tool called {tool!r} here: use one of {', '.join(self._readings)}"
            )
        return self._readings[tool]


def compare_tools(*programs: str, small: bool = False, source: str | None = None) -> Comparison:
    """Which tool complains of which of lesson 10's programs: by default "a" to "f", at their full sizes.

    `small` takes a unit test's size. `source` stands in for one program, and then only the tools that run
    here are asked.
    """
    if unknown := [program for program in programs if program not in peers.ROWS]:
        raise LabkitError(f"there is no program called {unknown[0]!r}: use one of {', '.join(peers.ROWS)}")
    if source is not None and len(programs) != 1:
        raise LabkitError("name the one program that the source stands in for")
    tools = [name for name, tool in _TOOLS.items() if source is None or not tool.recording]
    return _drawn(
        {tool: {each: _ask(tool, each, small, source) for each in programs or "abcdef"} for tool in tools}
    )


def _ask(name: str, program: str, small: bool, source: str | None) -> _Reading:
    tool, op = _TOOLS[name], ops.get(f"peers/{program}")
    if name == "labkit":
        report = op.run(source=source, rows=peers.FEW_ROWS if small else peers.ROWS[program])
        alarm = {"bug": True, "clean": False}.get(report.verdict)
        return _Reading(views.text(report), "Simulated here.", alarm)
    if name == "clang":
        code = op.code("buggy", op.parse({}), source).function("launch")
        try:
            compile_kernel(code).ptx()  # an error would otherwise be lost among the warnings
            text = hosted.warnings(code, "-Wconversion")
        except Unavailable as error:
            return _Reading(str(error), "Not run.", None)
        return _Reading(text, "Run here.", bool(re.search(tool.alarm, text, re.MULTILINE)))
    entry = recordings.read(peers.FOLDER).get(f"{tool.recording} {program}")
    if entry is None or entry["code"] != peers.fingerprint(program):
        raise Unavailable(f"{tool.label} has not been recorded on today's {program}.cu")
    text = entry["said"].get("small" if small else "true", entry["said"].get("any"))
    text = re.sub(r"(?m)^\d+ warnings generated.*\n?", "", text)  # it counts those of CUDA's headers too
    return _Reading(text, f"Recorded: {entry['origin']}.", bool(re.search(tool.alarm, text, re.MULTILINE)))


def _drawn(readings: dict[str, dict[str, _Reading]]) -> Comparison:
    marks = {
        True: f'<b style="{tint(BLUE, 0.25)};padding:1px 3px">yes</b>',
        False: '<span style="opacity:0.7;padding:1px 3px">no</span>',
        None: f'<b style="{tint(AMBER, 0.25)};padding:1px 3px">?</b>',
    }
    rows, origins, lines = [], [], []
    for tool, row in readings.items():
        label, origin = _TOOLS[tool].label, " ".join(dict.fromkeys(r.origin for r in row.values()))
        how = "recorded" if _TOOLS[tool].recording else "run here"
        unbroken = " ".join(
            f'<span style="white-space:nowrap">{escape(word)}</span>' for word in label.split()
        )
        rows.append([unbroken, *(marks[reading.alarm] for reading in row.values()), how])
        origins.append(para(f"<b>{escape(label)}.</b> {escape(origin)}"))
        lines.append(f"{label} ({how}): {', '.join(name for name in row if row[name].alarm) or 'none'}")
    programs = next(iter(readings.values()), {})
    head = ["Does it complain?", *(name.upper() if len(name) == 1 else name for name in programs), "How"]
    undecided = any(reading.alarm is None for row in readings.values() for reading in row.values())
    html = grid(head, rows) + (aside("? stands for: it says that it cannot tell.") if undecided else "")
    return Comparison(html + fold("Versions and GPU", "".join(origins)), "\n".join(lines), readings)
