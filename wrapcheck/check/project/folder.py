"""Checks a folder of launch files."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from wrapcheck.check import inputs
from wrapcheck.check.project.entry import Entry, unlaunched
from wrapcheck.check.project.workers import OF_CUDA, Batch, Workers
from wrapcheck.frontend import commands
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch_file import LaunchFile

_SUFFIXES = (".cu", ".py", ".ptx")


def check_folder(
    paths: Iterable[Path], timeout: float, progress: Callable[[str], None], **options: Any
) -> list[Entry]:
    """An entry for each launch file, and then for what nothing launched. `options` are `check_kernel`'s."""
    if options.get("nvcc") is not None and options.get("compile_commands") is not None:
        raise LabkitError("give either flags for nvcc or a compile_commands.json, not both")
    paths, database = list(paths), options.get("compile_commands")
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    launches = [file for file in files if file in paths or _is_launch_file(file)]
    if not launches:
        raise LabkitError(f"there is no launch file (*.json) in {', '.join(map(str, paths))}")
    known = [Path(os.path.realpath(f)) for f in files if f.suffix.lower() == ".cu"]
    known += commands.cuda_files(Path(database)) if database else []
    entries: dict[Path, Entry] = {}
    by_source: dict[Path, list[Path]] = {}
    for launch in launches:
        try:
            by_source.setdefault(_source(launch), []).append(launch)
        except (LabkitError, OSError) as error:
            entries[launch] = Entry("error", why=str(error))
    batches = [
        Batch(source, todo, {k: v for k, v in options.items() if k not in OF_CUDA or _is_cuda(source)})
        for source, todo in by_source.items()
    ]
    Workers(batches, entries, len(launches), timeout, progress).run()
    done = [replace(entries[launch], name=str(launch)) for launch in launches]
    idle = [file for file in dict.fromkeys(known) if file not in map(Path.resolve, by_source)]
    whole = (Entry("not launched", source=str(file), why="no launch file names this file") for file in idle)
    return [*done, *unlaunched(done), *whole]


def _is_launch_file(file: Path) -> bool:
    is_json = file.suffix.lower() in (".json", ".json5", ".jsonc")
    return is_json and file.name != commands.DATABASE and not file.name.endswith(".schema.json")


def _files(path: Path) -> Iterator[Path]:
    """Links are followed, each folder once. Folders whose names start with a dot are left out."""

    def refuse(error: OSError) -> None:
        raise LabkitError(f"cannot read {error.filename}: {error.strerror}")

    seen = {os.path.realpath(path)}
    if path.is_file():
        yield path
        return
    for folder, inner, names in os.walk(path, onerror=refuse, followlinks=True):
        real = {os.path.realpath(Path(folder, n)): n for n in sorted(inner) if not n.startswith(".")}
        inner[:] = [name for place, name in real.items() if place not in seen]
        seen |= real.keys()
        yield from (Path(folder, name) for name in sorted(names))


def _source(launch: Path) -> Path:
    if named := LaunchFile.read(launch).content.get("source"):
        if "\0" in named or not (launch.parent / named).is_file():
            raise LabkitError(f'its "source", {named!r}, is not a file when looked for from {launch.parent}')
        return Path(launch.parent, named)
    beside = [launch.with_suffix(suffix) for suffix in _SUFFIXES if launch.with_suffix(suffix).is_file()]
    if len(beside) != 1:
        has = f"both {beside[0].name} and {beside[1].name}" if beside else f"no {launch.stem}.cu, .py or .ptx"
        raise LabkitError(f'it needs a "source", as there is {has} beside it')
    return beside[0]


def _is_cuda(source: Path) -> bool:
    return not inputs.is_python(source) and source.suffix.lower() != ".ptx"
