"""A project's entries as a SARIF 2.1.0 log, which code hosts show beside the lines."""

import json
import os
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wrapcheck.check.project.entry import Entry
from wrapcheck.check.project.summary import is_accepted
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import absolute, write_whole

_ROOT = "SRCROOT"
# In a message, brackets make a link and braces make a placeholder.
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})
_REPRODUCE = "Run `labkit check` on the launch file to see the values and the thread."
# For each rule: what it means, and what to do.
_RULES = {
    "overflow": (
        "Index arithmetic leaves the range of its type",
        f"Cast one operand to a 64-bit type before the operation, or refuse such sizes. {_REPRODUCE}",
    ),
    "narrowing": (
        "A cast, an assignment or a parameter drops high bits",
        f"Give the variable or the parameter a 64-bit type, or refuse such sizes. {_REPRODUCE}",
    ),
    "unmarked-wrap": (
        "This line wraps; fix it, or mark it if that is intended",
        "Widen the arithmetic. If it is meant to wrap, end the line with the comment `labkit: wraps`.",
    ),
    "inconclusive": (
        "No bug was found, but the kernel is not proved to be safe",
        f"The message says what is open and what to do. {words.TROUBLESHOOTING}",
    ),
    "error": ("The launch could not be checked", "Correct the cause that the message names."),
    "not-proved": (
        "Nothing went wrong in the blocks that were sampled, but there is no proof",
        "Run the check with `--require-proof` to see what the proof needs.",
    ),
    "accepted-limit": (
        "The kernel fails above the limit that its launch file accepts",
        "Make sure that the launcher refuses larger sizes.",
    ),
    "caution": ("Something qualifies the verdict", "Read the message, and decide whether it applies to you."),
    "not-launched": (
        "No check launches this kernel",
        "Write a launch file for it. `labkit init` starts one.",
    ),
}
_OTHERS = {
    "inconclusive": ("inconclusive", "warning"),
    "error": ("error", "error"),
    "sampled": ("not-proved", "note"),
    "not launched": ("not-launched", "note"),
}


def write_sarif(path: Path, entries: Sequence[Entry]) -> None:
    try:
        write_whole(path, json.dumps(log(entries), indent=1).encode())
    except OSError as error:
        raise LabkitError(f"cannot write {path}: {error.strerror}") from None


def log(entries: Sequence[Entry]) -> dict[str, Any]:
    results = [result for entry in entries for result in _results(entry)]
    rules = [_rule(name) for name in dict.fromkeys(result["ruleId"] for result in results)]
    run = {
        "tool": {"driver": {"name": "labkit", "version": version("labkit"), "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": all(entry.status != "error" for entry in entries)}],
        "results": results,
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(name: str) -> dict[str, Any]:
    """GitHub requires all three texts."""
    short, advice = _RULES.get(name, (f"A bug of the kind `{name}`", _REPRODUCE))
    return {
        "id": name,
        "shortDescription": {"text": short},
        "fullDescription": {"text": f"{short}. {advice}"},
        "help": {"text": advice},
    }


def _results(entry: Entry) -> Iterator[dict[str, Any]]:
    own = entry.name.partition("::")[0] or entry.source  # the launch file, or the test's
    size = ""
    if entry.smallest:
        size += f" First failing size: {words.sizes(entry.smallest)}."
    if entry.gpu_bytes is not None:
        size += f" It takes {words.memory(entry.gpu_bytes)} of GPU memory."
    if entry.safe_if:
        size += f" The launch is proved safe if `{entry.safe_if}`."
    for finding in entry.findings:
        place = (finding["file"], finding["line"]) if finding["file"] else (own, None)
        if finding["question"]:
            yield _result(
                entry,
                "unmarked-wrap",
                "warning",
                f"{_RULES['unmarked-wrap'][0]}. {finding['message']}",
                *place,
            )
        else:
            yield _result(entry, finding["kind"], "error", finding["message"] + size, *place)
    if is_accepted(entry) and size:
        yield _result(entry, "accepted-limit", "note", f"The accepted limit is {entry.limit:,}.{size}", own)
    for caution in entry.cautions:
        yield _result(entry, "caution", "note", caution, own)
    if entry.status in _OTHERS:
        rule, level = _OTHERS[entry.status]
        yield _result(entry, rule, level, ": ".join(filter(None, (_RULES[rule][0], entry.why))), own)


def _result(
    entry: Entry, rule: str, level: str, text: str, file: str, line: int | None = None
) -> dict[str, Any]:
    path = absolute(file)
    artifact = {"uri": path.as_uri()}
    if path.is_relative_to(Path.cwd()):
        artifact = {"uri": quote(os.fsencode(path.relative_to(Path.cwd()).as_posix())), "uriBaseId": _ROOT}
    if entry.kernel:
        text = f"{entry.kernel}: {text}"
    facts = {"check": entry.name, "sizes": entry.sizes, "firstFailing": entry.first_failing}
    return {
        "ruleId": rule,
        "level": level,
        "message": {"text": text.translate(_ESCAPES)},
        "locations": [
            {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}
        ],
        "properties": facts | {"gpuBytes": entry.gpu_bytes, "limit": entry.limit},
    }
