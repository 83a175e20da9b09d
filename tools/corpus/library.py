"""Reads a folder of corpus/: a pinned release, its entries, and what was found in them."""

import ast
import hashlib
import json
import math
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tools import ROOT
from tools.corpus.releases import Release
from wrapcheck import write_whole

CORPUS = ROOT / "corpus"


@dataclass(frozen=True)
class Entry:
    """A launch that grows with `n`. One in Python has no `file`."""

    name: str
    each: tuple[int, ...]  # the dimensions of its largest tensor, but for n
    description: str
    file: str = ""
    nvcc: str = ""
    given: tuple[int, ...] = ()

    @property
    def is_launcher(self) -> bool:
        """Whether it is a C++ launcher, and not a kernel with a launch that was copied."""
        return bool(self.file) and "launcher" in json.loads(self.description)

    @property
    def sizes(self) -> tuple[int, ...]:
        """Small; and then such that the last of the n slices begins at or past 2^31, and 2^32."""
        return self.given or (3, *(-(-edge // math.prod(self.each)) + 1 for edge in (2**31, 2**32)))

    def telling_sizes(self, result: dict[str, Any]) -> list[int]:
        """Where a GPU can bear out its result: those that were checked, or either side of a first failure."""
        failing = result.get("first_failing")
        return [self.sizes[0], failing - 1, failing] if failing else [run["n"] for run in result["runs"]]


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name, self.launches = folder, folder.name, folder / "launches.py"
        self.settings = tomllib.loads((folder / "library.toml").read_text(encoding="utf-8"))
        self.release = Release(**{f.name: self.settings.get(f.name, "") for f in fields(Release)})
        self.needs = [Release(**pin) for pin in self.settings.get("needs", [])]
        self.readings: dict[str, dict[str, str]] = self.settings.get("readings", {})
        self.entries = {entry.name: entry for entry in [*self._python(), *self._cpp()]}

    def _python(self) -> list[Entry]:
        """A function's defaults are its `each`."""
        text = self.launches.read_text(encoding="utf-8") if self.launches.exists() else ""
        functions = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
        helpers = "".join(ast.unparse(function) for function in functions if function.name.startswith("_"))
        return [
            Entry(f.name, tuple(map(ast.literal_eval, f.args.defaults)), helpers + ast.unparse(f))
            for f in functions
            if not f.name.startswith("_")
        ]

    def _cpp(self) -> list[Entry]:
        return [
            Entry(
                name,
                (entry["elements"],) if "elements" in entry else (),
                (self.folder / f"{name}.json").read_text(encoding="utf-8"),
                entry["file"],
                f"{self.settings.get('nvcc', '')} {entry.get('nvcc', '')}".strip(),
                tuple(entry.get("sizes", ())),
            )
            for name, entry in self.settings.get("entries", {}).items()
        ]

    def compiler_options(self) -> dict[str, Any]:
        """For its C++ launchers, as `check_kernel` takes them."""
        folders = [self.release.unpacked() / folder for folder in self.settings.get("include", [])]
        return {
            "include_dirs": folders,
            "defines": self.settings.get("defines", []),
            "arch": self.settings.get("arch"),
        }

    def wraps(self, entry: Entry) -> list[str]:
        """The lines that are marked as wrapping. They are no part of the entry, as a GPU ignores them."""
        return list(self.settings.get("wraps", {}).get(entry.name, ()))

    def stamp(self, entry: Entry, *more: str) -> str:
        """Changes with the release and the entry, so that a result of other code is not taken for theirs."""
        return hashlib.sha256(repr((self.release, entry, *more)).encode()).hexdigest()[:12]

    def read(self, file: str) -> dict[str, Any]:
        """results.json or gpu.json, by entry."""
        path = self.folder / file
        found = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        return {name: found[name] for name in self.entries if name in found}

    def record(self, file: str, entry: str, result: dict[str, Any]) -> None:
        """One line for each entry, so that a diff shows which have changed."""
        results = sorted((self.read(file) | {entry: result}).items())
        lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(one)}" for name, one in results)
        write_whole(self.folder / file, f"{{\n{lines}\n}}\n".encode())


def libraries(corpus: Path = CORPUS) -> list[Library]:
    return [Library(path.parent) for path in sorted(corpus.glob("*/library.toml"))]
