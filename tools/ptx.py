"""Builds and checks labkit/shipped.zip: the PTX that lets the lessons run without a compiler.

For each kernel it holds clang's typed build and NVRTC's optimized one. NVRTC's debug build is there only
where a lesson prints it.
"""

import gzip
import io
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from labkit import grade, ops, shipped, workbook
from labkit.ops.op import Op, Settings
from tools import ROOT
from wrapcheck import (
    CompileError,
    LabkitError,
    Unavailable,
    clang,
    compile_kernel,
    kernels_of,
    nvrtc,
    write_whole,
)

WORKERS = min(os.cpu_count() or 1, 8)
_PATH = re.compile(r"(?<![\w.>/])(?:/[\w.@+-]+){2,}|\b[A-Za-z]:[\\/]\w")


@click.group()
def main() -> None:
    """Maintains the PTX that ships in the package."""


@main.command()
def build() -> None:
    """Compile all that the ops, exercises and notebooks use, and replace the archive."""
    if not (nvrtc.version() and clang.version()):  # with one alone, half of the builds would be left out
        raise click.ClickException("Building shipped.zip needs both NVRTC and clang. See `labkit doctor`.")
    # The PTX keeps the length of the working folder's name, so that must be alike on every machine.
    with tempfile.TemporaryDirectory(prefix="labkit-", dir="/tmp" if os.name == "posix" else None) as name:
        work = Path(name)
        # A copy of the package without the archive, and an empty cache: nothing stale can be reused.
        shutil.copytree(ROOT / "labkit", work / "labkit", ignore=shutil.ignore_patterns("shipped.zip"))
        shutil.copytree(workbook.source_folder(), work, dirs_exist_ok=True)
        environment = {
            "PYTHONPATH": os.pathsep.join([name, str(ROOT)]),
            "LABKIT_CACHE": str(work / "cache"),
        }
        _use_ops(work, environment)
        _use_notebooks(work, environment | {"LABKIT_COLLECT": str(work / "used" / "notebooks")})
        entries = _collected(work)
    _refuse(f"{key} names {path}" for key, text in entries.items() for path in machine_paths(text))
    pack(entries, shipped.ARCHIVE)
    click.echo(f"shipped.zip: {len(entries)} builds in {shipped.ARCHIVE.stat().st_size:,} bytes")


@main.command()
def check() -> None:
    """Fail unless the archive holds all that the ops and exercises use, and no path.

    `make nbval` shows the same for the notebooks, by running them without NVRTC.
    """
    if not shipped.ARCHIVE.exists():
        _refuse(["it is missing"])
    with zipfile.ZipFile(shipped.ARCHIVE) as archive:
        entries = {key: archive.read(key).decode() for key in archive.namelist()}
        made_with = archive.comment.decode()
    if nvrtc.version() and made_with != _compilers():
        _refuse([f"it was made with {made_with}; here there are {_compilers()}"])
    _refuse(f"{key} names {path}" for key, text in entries.items() for path in machine_paths(text))
    with tempfile.TemporaryDirectory() as name:
        _use_ops(Path(name), {"PYTHONPATH": str(ROOT)})
        used = _collected(Path(name))
    _refuse(f"it lacks {_kernels(used[key])}" for key in used.keys() - entries.keys())
    click.echo(f"shipped.zip holds all {len(used)} builds that the ops and exercises use")


@main.command(hidden=True)
@click.argument("name")
def use(name: str) -> None:
    """Compile one op in every way that needs other PTX."""
    op = ops.get(name)
    for version in op.versions:
        _use_version(op, version, Path(os.environ["LABKIT_COLLECT"]))
    for exercise in op.exercises:
        graded = grade.op_of(exercise)
        for source in (exercise.starter, *map(exercise.source, (exercise.solution, *exercise.half_fixes))):
            # Triton's PTX is shipped for each size, and CUDA's for each template.
            is_triton = op.path(exercise.version, op.parse({})).suffix == ".py"
            for case in exercise.cases if is_triton else _unlike(exercise.cases):
                _compile(graded, exercise.version, case, source)


def _unlike(cases: Iterable[Settings]) -> Iterable[Settings]:
    """For each mode the first case and the last, which are small and large, and so pick each template."""
    modes: dict[tuple[str, ...], list[Settings]] = {}
    for case in cases:
        modes.setdefault(tuple(value for value in case.values() if value[0].isalpha()), []).append(case)
    return [case for alike in modes.values() for case in (alike[0], *alike[-2:])]


def _use_version(op: Op, version: str, collection: Path) -> None:
    """Tries each choice and preset alone, then every combination of those that needed other PTX."""

    def needs_more(settings: Settings) -> bool:
        before = len(list(collection.glob("*.gz")))
        _try(op, version, settings)
        return len(list(collection.glob("*.gz"))) > before

    _compile(op, version, {})
    axes: list[list[Settings]] = [
        [{setting.name: choice} for choice in setting.choices if choice != setting.default]
        for setting in op.settings
    ]
    axes.append([preset.settings for preset in op.presets])
    axes = [[{}, *filter(needs_more, axis)] for axis in axes]
    for combination in itertools.product(*reversed(axes)):  # a choice overrides a preset
        if sum(map(bool, combination)) > 1:
            _try(op, version, {name: value for part in combination for name, value in part.items()})


def _compile(op: Op, version: str, settings: Settings, source: str | None = None) -> None:
    """Compiles all that a run would. Only launchers are run, to learn which template they pick."""
    parsed = op.parse(settings)
    for step in op.steps_of(version, parsed, source):
        for kernel in (step.kernel, *kernels_of(step)):
            for build in compile_kernel(kernel).builds:
                compile_kernel(kernel).ptx(build)


def _try(op: Op, version: str, settings: Settings) -> None:
    try:
        _compile(op, version, settings)
    except (CompileError, Unavailable):
        raise
    except LabkitError as error:  # settings that do not go together
        click.echo(f"{op.name} {version} refuses {settings}: {error}")


def _use_ops(work: Path, environment: Mapping[str, str]) -> None:
    def run(name: str) -> None:
        collect = {"LABKIT_COLLECT": str(work / "used" / name)}
        command = [sys.executable, "-m", "tools.ptx", "use", name]
        if subprocess.run(command, cwd=work, env={**os.environ, **environment, **collect}).returncode:
            raise click.ClickException(f"{name} did not run")

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(run, ops.names(unlisted=True)))


def _use_notebooks(work: Path, environment: Mapping[str, str]) -> None:
    from tools import notebooks  # takes seconds to import, and each op has a process

    def run(copy: bytes) -> None:
        notebooks.execute(notebooks.parse(copy), work, **environment)

    copies = {workbook.fresh_copy(path, solved=s) for path in workbook.lessons() for s in (False, True)}
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(run, copies))


def _compilers() -> str:
    return f"NVRTC and headers {nvrtc.fingerprint()}, and clang {clang.version()}"


def _collected(work: Path) -> dict[str, str]:
    return {path.stem: gzip.decompress(path.read_bytes()).decode() for path in (work / "used").rglob("*.gz")}


def _kernels(ptx: str) -> str:
    return ", ".join(re.findall(r"\.entry\s+([\w$]+)", ptx))


def machine_paths(ptx: str) -> list[str]:
    """The absolute paths in PTX, whether written as text or as the decimal bytes of its debug sections."""
    spelled = bytes(
        int(n) % 256 for line in re.findall(r"\.b8 ([\d, ]+)", ptx) for n in re.findall(r"\d+", line)
    )
    words = re.findall(r"[ -~]{8,}", spelled.decode("latin-1"))
    return sorted({path for text in (ptx, *words) for path in _PATH.findall(text)})


def pack(entries: Mapping[str, str], path: Path) -> None:
    """The same entries give the same bytes. Deflate, because some Pythons are built without LZMA."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.comment = _compilers().encode()
        for key, text in sorted(entries.items()):
            info = zipfile.ZipInfo(key)  # dated 1980
            info.create_system = 3
            archive.writestr(info, text, zipfile.ZIP_DEFLATED, compresslevel=9)
    write_whole(path, packed.getvalue())


def _refuse(problems: Iterable[str]) -> None:
    if listed := sorted(set(problems)):
        raise click.ClickException("\n  ".join(["shipped.zip is not fit to ship. Run `make ptx`.", *listed]))


if __name__ == "__main__":
    main()
