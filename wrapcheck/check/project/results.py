"""Keeps the result of a launch file, for as long as nothing that went into it has changed."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

from wrapcheck import cache as store
from wrapcheck.check.project.entry import Entry
from wrapcheck.frontend import nvrtc
from wrapcheck.model.files import digest, noting_inputs


def kept(inputs: Callable[[], object], check: Callable[[], Entry]) -> Entry:
    """What `check` returns, or returned before.

    The `repr` of `inputs()` must cover all that it depends on, but for the checker and the files it reads.
    """
    key = _key(inputs())
    if text := store.read(key):
        found = json.loads(text)
        if all(digest(path) == known for path, known in found["files"].items()):
            return Entry(**found["entry"])
    with noting_inputs() as files:
        entry = check()
    if _key(inputs()) == key:  # or else a file was saved during the check
        store.write(key, json.dumps({"files": files, "entry": asdict(entry)}))
    return entry


def _key(inputs: object) -> str:
    return "result-" + hashlib.sha256(ascii([_checker(), inputs]).encode()).hexdigest()[:32]


@cache
def _checker() -> list[object]:
    """Its own files, and the release of every package, since the compilers and the solver are among them."""
    own = (p for p in Path(__file__).parents[2].rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    packages = (path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    return [[digest(str(path)) for path in sorted(own)], sorted(packages), sys.version, nvrtc.version()]
