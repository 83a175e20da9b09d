"""Records what the usual tools say of lesson 10's programs, in labkit/ops/peers/recordings.json."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache
from pathlib import Path

import click

from labkit.ops import peers, recordings

CHECKS = (
    "bugprone-narrowing-conversions",
    "bugprone-implicit-widening-of-multiplication-result",
    "bugprone-misplaced-widening-cast",
    "bugprone-too-small-loop-variable",
)
# clang 19 includes these, and no program here needs them. CUDA 13 dropped one, and the other is cuRAND's.
_ABSENT_HEADERS = ("texture_fetch_functions.h", "curand_mtgp32_kernel.h")
_SANITIZER = "compute-sanitizer --print-limit 1 --show-backtrace no --tool"
# By tool: what it runs under, and its further flags for nvcc.
_RUNS = {
    "plain": ("", ""),
    "memcheck": (f"{_SANITIZER} memcheck", ""),
    "ubsan": ("", "-Xcompiler -fsanitize=undefined"),
    "initcheck": (f"{_SANITIZER} initcheck", ""),
}


@click.group()
def main() -> None:
    """Records the usual tools on lesson 10's programs."""


@main.command()
@click.option("--clang-tidy", "tidy", default="clang-tidy", help="The program's name.")
def static(tidy: str) -> None:
    """The tools that read the source. They need nvcc, GCC and clang-tidy, and no GPU."""
    with tempfile.TemporaryDirectory() as work:
        warn = "nvcc -Xcompiler -Wconversion -c {}.cu -o"
        _record("nvcc", _compilers(), lambda stem: {"any": _say(warn.format(stem), f"{work}/{stem}.o")})
        for name in _ABSENT_HEADERS:
            Path(work, name).touch()
        nvcc = re.search(r"TOP=(.+)", _say("nvcc --dryrun -c a.cu"))
        cuda = Path(nvcc[1] if nvcc else "").resolve()
        flags = f"--cuda-path={cuda}", f"-isystem{cuda}/include/cccl", f"-isystem{work}"
        lint = f"{tidy} --quiet --checks=-*,{','.join(CHECKS)} {{}}.cu --"
        _record("clang-tidy", _version(tidy), lambda stem: {"any": _say(lint.format(stem), *flags)})


@main.command()
@click.argument("tools", nargs=-1, type=click.Choice(list(_RUNS)))
def gpu(tools: tuple[str, ...]) -> None:
    """The tools that watch a run. They need nvcc, GCC, compute-sanitizer and 30 GB of GPU memory."""
    device = _say("nvidia-smi --query-gpu=name --format=csv,noheader").splitlines()[0]
    with tempfile.TemporaryDirectory() as work:

        @cache
        def built(stem: str, flags: str) -> str:
            program = f"{work}/{stem}{len(flags)}"
            _say(f"nvcc -O2 -lineinfo -arch=native {flags} -include {stem}.cu main.cu -o", program)
            return program

        def run(stem: str, under: str, flags: str) -> dict[str, str]:
            sizes = map(str, (peers.COLS, peers.FEW_ROWS, peers.ROWS[stem]))
            said = _say(under, built(stem, flags), *sizes, may_fail=True)
            if len(parts := re.split(r"(?m)^rows: \d+\n", said)) != 3:
                raise click.ClickException(f"{stem}.cu did not get to its full size:\n{said}")
            return {"small": parts[1].strip(), "true": parts[2].strip()}

        for tool in tools or _RUNS:
            under, flags = _RUNS[tool]
            maker = _version("compute-sanitizer") if under else _compilers()
            _record(tool, f"{device}, {maker}", run, under, flags)


def _record(tool: str, origin: str, ask: Callable[..., dict[str, str]], *how: str) -> None:
    """Saves after each program, so that an interruption loses little."""
    entries = recordings.read(peers.FOLDER)
    with ThreadPoolExecutor() as pool:
        asked = {pool.submit(ask, stem, *how): stem for stem in peers.ROWS}
        for done in as_completed(asked):
            made = {"op": "peers", "code": peers.fingerprint(asked[done]), "origin": origin}
            entries[f"{tool} {asked[done]}"] = made | {"said": done.result()}
            recordings.write(peers.FOLDER, dict(sorted(entries.items())))
    click.echo(f"recorded {tool}: {origin}")


def _say(command: str, *more: str, may_fail: bool = False) -> str:
    """What a command prints, without this machine's folders. A tool that fails is not a silent one."""
    words = [*command.split(), *more]
    if not shutil.which(words[0]):
        raise click.ClickException(f"{words[0]} is not on the PATH")
    done = subprocess.run(
        words,
        cwd=peers.FOLDER,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=120,
    )
    if done.returncode and not may_fail:
        raise click.ClickException(f"`{' '.join(words)}` failed:\n{done.stdout}")
    return done.stdout.replace(f"{peers.FOLDER.resolve()}/", "").strip()


def _version(program: str) -> str:
    numbers = re.findall(r"\d+\.\d+\.\d+", _say(f"{program} --version"))
    return f"{re.sub(r'-[0-9]+$', '', Path(program).name)} {numbers[0]}"


def _compilers() -> str:
    return f"{_version('nvcc')} with {_version('gcc')}"


if __name__ == "__main__":
    main()
