"""Writes the tables of docs/check/libraries.md and corpus/README.md from the corpus's results."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools import ROOT
from tools.corpus.library import Entry, Library, libraries

PAGES = ROOT / "docs" / "check" / "libraries.md", ROOT / "corpus" / "README.md"
VERDICTS = ("proved", "bug", "inconclusive")
_SEEN = {
    "right": "right values",
    "ran": "no fault",
    "wrong": "wrong values",
    "fault": "a fault",
    "refused": "launch refused",
    "error": "did not run",
}


@dataclass
class Checked:
    library: Library
    entry: Entry
    result: dict[str, Any]
    gpu: dict[str, Any]

    @property
    def package(self) -> str:
        return f"{self.library.release.package} {self.library.release.version}"

    @property
    def name(self) -> str:
        return f"`{self.library.name}/{self.entry.name}`"

    @property
    def verdict(self) -> str:
        """The worst of its sizes'."""
        seen = {run["verdict"] for run in self.result["runs"]}
        if "bug" in seen:
            return "bug"
        return "proved" if seen == {"proved"} else "inconclusive"

    @property
    def reading(self) -> dict[str, str]:
        return self.library.readings.get(self.entry.name, {"label": "not read", "note": "Not read."})

    @property
    def seen(self) -> list[str]:
        """What a GPU did at each size, if it ran this very entry at the sizes that are now claimed."""
        runs = self.gpu.get("runs", [])
        current = self.gpu.get("stamp") == self.library.stamp(self.entry)
        same = current and [run["n"] for run in runs] == self.entry.telling_sizes(self.result)
        return [run["outcome"] for run in runs] if same else []

    @property
    def compared(self) -> bool:
        """Whether the GPU's values were held to a formula. If not, only a fault could show."""
        return bool({"right", "wrong"} & set(self.seen))

    @property
    def is_refused(self) -> bool:
        """Whether its bug ends in a launch that CUDA refuses."""
        return bool(self.result["finding"]["kind"] == "launch" or self.result.get("refused"))

    @property
    def agrees(self) -> bool:
        if not self.seen or self.verdict == "inconclusive":
            return False
        last = passing = {"right", "ran"}
        if self.verdict == "bug":
            last = {"refused"} if self.is_refused else {"fault", "wrong"}
        return set(self.seen[:-1]) <= passing and self.seen[-1] in last

    @property
    def on_a_gpu(self) -> str:
        """At the large sizes."""
        return ", then ".join(_SEEN[outcome] for outcome in self.seen[1:]).capitalize()


def checked() -> list[Checked]:
    found = []
    for library in libraries():
        gpu = library.read("gpu.json")
        for name, result in library.read("results.json").items():
            found.append(Checked(library, library.entries[name], result, gpu.get(name, {})))
    return sorted(found, key=lambda one: one.package)


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join("| " + " | ".join(map(str, row)) + " |\n" for row in [head, ["---"] * len(head), *rows])


def totals(every: list[Checked]) -> str:
    def row(name: str, some: list[Checked]) -> list[object]:
        kernels = {(one.package, *_kernel(one, name)) for one in some for name in one.result["kernels"]}
        cpp = sum(not language for _, language, _ in kernels)
        return [
            name,
            len(kernels),
            cpp,
            len(some),
            *map(Counter(o.verdict for o in some).__getitem__, VERDICTS),
        ]

    packages = dict.fromkeys(one.package for one in every)
    rows = [row(package, [one for one in every if one.package == package]) for package in packages]
    head = ["Library", "Kernels", "Of them in `.cu` files", "Entries", *map(str.capitalize, VERDICTS)]
    return _table(head, [*rows, row(f"**All {len(packages)}**", every)])


def _kernel(one: Checked, name: str) -> tuple[bool, str]:
    """A template's instances are one kernel."""
    return not one.entry.file, name.partition("<")[0]


def figures(every: list[Checked]) -> str:
    count, labels = Counter(one.verdict for one in every), Counter(one.reading["label"] for one in every)
    runs = [[run["seconds"] for run in one.result["runs"] if "seconds" in run] for one in every]
    large, most = [one for sizes in runs for one in sizes[1:]], max(one for sizes in runs for one in sizes)
    rows: list[list[object]] = [
        ["Entries with a verdict", f"{len(every) - count['inconclusive']} of {len(every)}"],
        ["Bugs that are real, by reading", f"{labels['real']} of {count['bug']}"],
        ["False alarms, by reading", labels["false alarm"]],
        ["Proved entries known to hide a bug", labels["missed"]],
        ["CPU time at a large size", f"Median {statistics.median(large):.1f} s, most {max(large):.0f} s"],
        ["CPU time at any size, with Triton's compiler", f"Most {most:.0f} s"],
    ]
    for whose in ("PyTorch extensions", "Paddle"):
        own = [
            one for one in every if one.entry.is_launcher and ("paddle" in one.package) == (whose == "Paddle")
        ]
        decided, first = (
            sum(one.verdict != "inconclusive" for one in own),
            [one.result["runs"][0]["seconds"] for one in own],
        )
        result = (
            f"{decided} of {len(own)}; median {statistics.median(first):.1f} s at the first size, with clang"
        )
        rows.append([f"Unchanged C++ launchers of {whose} with a verdict", result])
    bugs = [one for one in every if one.seen and one.verdict == "bug"]
    clean = [one for one in every if one.seen and one.verdict == "proved"]
    for what, held in {
        "Bugs that a GPU confirmed": bugs,
        "Of those, with values compared": [one for one in bugs if one.compared],
        "Proved entries with right values on a GPU": [one for one in clean if one.compared],
        "Other proved entries with no fault there": [one for one in clean if not one.compared],
    }.items():
        agreed = f"{sum(one.agrees for one in held)} of the {len(held)} that it ran"
        rows.append([what, f"{agreed}, in {len({one.package for one in held})} libraries"])
    rows.append(["The GPU", "; ".join(sorted({one.gpu["machine"] for one in every if one.seen})) or "None"])
    return _table(["Figure", "Result"], rows)


def findings(every: list[Checked]) -> str:
    def row(one: Checked) -> list[str]:
        found, failing = one.result["finding"], one.result["first_failing"]
        size = " x ".join(f"{dim:,}" for dim in (failing or one.result["runs"][-1]["n"], *one.entry.each))
        size = size if failing else f"{size} or less"
        gpu = f"**Not confirmed.** {one.on_a_gpu}" if one.seen and not one.agrees else one.on_a_gpu
        note = one.reading["note"]
        if one.reading["label"] == "false alarm":
            note = f"**A false alarm.** {note}"
        return [one.name, f"`{found['file']}`, {found['line']}", size, gpu, note]

    head = ["Entry", "File, line", "First failing size", "On a GPU", "What wraps"]
    return _table(head, (row(one) for one in every if one.verdict == "bug"))


def inconclusive(every: list[Checked]) -> str:
    unsettled = [one for one in every if one.verdict == "inconclusive"]
    rows = sorted([one.reading["note"], one.name, one.on_a_gpu] for one in unsettled)
    return _table(["Cause", "Entry", "On a GPU, past 2^31 and 2^32"], rows)


def updated(path: Path) -> str:
    page, every = path.read_text(encoding="utf-8"), checked()
    tables = {make.__name__: make(every) for make in (totals, figures, findings, inconclusive)}
    return re.sub(r"(?s)(<!-- (\w+):start -->\n).*?(?=<!-- \2:end -->)", lambda m: m[1] + tables[m[2]], page)
