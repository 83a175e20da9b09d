"""Writes the table of docs/internals/recordings.md from the shipped recordings."""

import re
from collections.abc import Sequence

from labkit import ops
from labkit.ops import recorder, recordings
from tools import ROOT

PAGE = ROOT / "docs" / "internals" / "recordings.md"


def table() -> str:
    rows: list[Sequence[object]] = [["Op", "Launches", "Agree", "Cases not launched", "compute-sanitizer"]]
    rows.append(["---"] * 5)
    gpus, totals = set(), [0, 0, 0]
    for op in map(ops.get, ops.names()):
        entries = [entry for entry in recordings.read(op.folder).values() if entry["op"] == op.name]
        ran = [entry for entry in entries if "steps" in entry]
        launches = sum(len(run["measured"]) for entry in ran for run in entry["steps"] if run)
        agreeing = launches - sum(len(list(recorder.disagree(entry))) for entry in ran)
        counts = [launches, agreeing, len(entries) - len(ran)]
        sanitizer = next((entry["sanitizer"] for entry in ran if entry.get("sanitizer")), "")
        gpus |= {f"{entry['card']} (CUDA {entry['cuda']})" for entry in ran}
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        if entries:
            rows.append([op.name, *counts, sanitizer and f"`{sanitizer}`"])
    rows.append(["**All**", *totals, ""])
    lines = ("| " + " | ".join(map(str, row)) + " |" for row in rows)
    return f"Recorded on {' and '.join(sorted(gpus))}.\n\n" + "\n".join(lines) + "\n"


def updated() -> str:
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?s)(?<=<!-- agreement:start -->\n).*(?=<!-- agreement:end -->)", lambda _: table(), page)


if __name__ == "__main__":
    PAGE.write_text(updated(), encoding="utf-8", newline="\n")
