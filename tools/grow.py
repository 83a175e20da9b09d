"""Measures `labkit grow`: on the corpus's known bugs, and on the tests of libraries outside the corpus.

python -m tools.grow corpus [STEP [SECONDS]]   every STEPth bug, with that time limit for a call
python -m tools.grow tests [PACKAGE]...
"""

import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from tools import ROOT
from tools.corpus import launching
from tools.corpus.library import CORPUS, Library, libraries
from tools.corpus.releases import Release
from wrapcheck import Settings, grow_script

_SMALL = 3  # each entry's `n`
_ARCH = "sm_90"  # for the tests, many of which are skipped on older GPUs
# Each release, and the files of its tests that call its Triton kernels.
SUITES = {
    Release(
        "flash-attn",
        "2.8.3.post2",
        "flash_attn-2.8.3.post2.tar.gz",
        "d0f9f0b08a986cdeadbffcf5ec8b3a8f514366c68ad1853d3ab061bc83cc340b",
    ): ["tests/test_rotary.py"],
    Release(
        "conch-triton-kernels",
        "1.3",
        "conch_triton_kernels-1.3.tar.gz",
        "75c7b1342687b30d6b725edbce9e0deb24b55398a9f383af10e15b3cf667269c",
    ): ["tests"],
    Release(
        "torchao",
        "0.18.0",
        "torchao-0.18.0-py3-none-any.whl",
        "5c2b4485341bf28b7fed2c4fc95b9f298e209f41685350f067de85527a05585e",
    ): ["test/prototype/blockwise_fp8_training/test_blockwise_kernels.py"],
}


def _entry(library: Library, name: str, limit: float) -> tuple[set[str], float]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "call.py")
        script.write_text(f"import runpy\nrunpy.run_path({str(library.launches)!r})[{name!r}]({_SMALL})\n")
        start = time.process_time()
        grown = grow_script(script, (), Settings(timeout=limit), lambda _: None)
    print(grown, file=sys.stderr, flush=True)
    return {row.place for row in grown.rows if row.status == "bug"}, time.process_time() - start


def corpus(step: str = "1", limit: str = "120") -> None:
    """A bug counts as found if a row has its file and its line."""
    found, other, seconds, numbers = 0, 0, list[float](), itertools.count()
    for library in (library for library in libraries() if library.launches.exists()):
        bugs = {
            name: one["finding"] for name, one in library.read("results.json").items() if "finding" in one
        }
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(launching.enter, library).result()
            for name in (name for name in bugs if next(numbers) % int(step) == 0):
                places, took = process.submit(_entry, library, name, float(limit)).result()
                known = "{file}:{line}".format_map(bugs[name])
                found, other = found + (known in places), other + bool(places and known not in places)
                seconds.append(took)
                word = "found" if known in places else "another line" if places else "missed"
                print(f"{library.name}/{name}: {word} ({known}), {took:.0f} s", flush=True)
    print(f"{found} of {len(seconds)} found, and {other} more at another line only.")
    print(f"The median is {statistics.median(seconds):.0f} s of CPU.")


def tests(*packages: str) -> None:
    """This module is also the plugin that picks the cases, and times them."""
    einops = Library(CORPUS / "mamba").needs[0].unpacked()
    for release, files in SUITES.items():
        if packages and release.package not in packages:
            continue
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "flash_attn_2_cuda.py").touch()  # in place of the extension that flash-attn imports
            paths = os.pathsep.join(map(str, (release.unpacked(), einops, folder, ROOT)))
            options = ["-p", "tools.grow", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
            options += [
                "--labkit-grow",
                f"--labkit-arch={_ARCH}",
                "-q",
                "-rsfE",
                "--tb=line",
                "--disable-warnings",
            ]
            command = [sys.executable, "-m", "pytest", *options, *files]
            subprocess.run(command, cwd=release.unpacked(), env=os.environ | {"PYTHONPATH": paths})


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """The first case of each test."""
    first: dict[str, Any] = {}
    for item in items:
        first.setdefault(item.nodeid.partition("[")[0], item)
    items[:] = first.values()


def pytest_sessionstart(session: Any) -> None:
    """Notes the seconds of CPU that the first call of each function takes to grow."""
    growing = session.config.pluginmanager.get_plugin("labkit-grow").session
    grow = growing.grow

    def timed(noted: Any) -> None:
        start, before = time.process_time(), len(growing.rows)
        grow(noted)
        for row in growing.rows[before:]:
            _seconds.setdefault(row.function, time.process_time() - start)
            _results[row.function].add(row.result)

    growing.grow = timed


_seconds: dict[str, float] = {}
_results: dict[str, set[str]] = defaultdict(set)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    for function, results in _results.items():
        word = "a result" if "bug" in results or results == {"clean"} else "no result"
        terminalreporter.line(f"{function}: {word}, {_seconds[function]:.1f} s")


if __name__ == "__main__":
    (corpus if sys.argv[1] == "corpus" else tests)(*sys.argv[2:])
