"""Looks for a patch for each overflow in the corpus's Triton entries: `python -m tools.corpus.patches`.

Each result goes into its library's patches.json. A diff holds lines of the library, so it is kept in labkit's
cache, where `tools.corpus.patches_gpu` finds it.
"""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tools.corpus.library import Entry, Library, libraries
from tools.corpus.run import chosen
from wrapcheck import cache_folder, find_patch, write_whole

# Each check has a process of its own, which must make the library importable for itself.
_SCRIPT = """\
import runpy
from pathlib import Path

from tools.corpus import launching
from tools.corpus.library import Library

_library = Library(Path({folder!r}))
launching.enter(_library)
{entry} = runpy.run_path(str(_library.launches))[{entry!r}]
"""


def overflows(patterns: Sequence[str]) -> list[tuple[Library, Entry, int]]:
    """Each with its first failing size."""
    found = []
    for library in libraries():
        results = library.read("results.json")
        for entry in chosen(library, patterns) if library.name != "cupyx" else ():  # that one is CUDA
            result = results.get(entry.name, {})
            if not entry.file and result.get("finding", {}).get("kind") in ("overflow", "narrowing"):
                found.append((library, entry, result["first_failing"] or result["runs"][-1]["n"]))
    return found


def diff_path(library: Library, entry: Entry) -> Path:
    return cache_folder() / "patches" / f"{library.name}-{entry.name}.diff"


def attempt(library: Library, entry: Entry, n: int) -> dict[str, Any]:
    launch = {"launcher": entry.name, "sizes": {"n": n}, "args": [{"name": "n", "value": "n"}]}
    start = sum(os.times()[:4])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(library.release.unpacked()):
        script = Path(folder, "entry.py")
        script.write_text(_SCRIPT.format(folder=str(library.folder), entry=entry.name), encoding="utf-8")
        patch = find_patch(script, launch, wraps=library.wraps(entry))
        diff = patch.diff()
    write_whole(diff_path(library, entry), diff)
    result: dict[str, Any] = {"n": n, "checks": patch.checks, "seconds": round(sum(os.times()[:4]) - start)}
    if not diff:
        return result | {"why": patch.why}
    return result | {"lines": sum(line[:1] == b"+" for line in diff.split(b"\n")) - len(patch.files)}


@click.command()
@click.argument("patterns", nargs=-1)
def main(patterns: tuple[str, ...]) -> None:
    """Tries every entry, or the PATTERNS of them, such as `liger` or `liger/group_norm*`."""
    for library, entry, n in overflows(patterns):
        result = attempt(library, entry, n)
        library.record("patches.json", entry.name, result | {"stamp": library.stamp(entry)})
        click.echo(f"{library.name}/{entry.name}: {result}")


if __name__ == "__main__":
    main()
