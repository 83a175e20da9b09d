"""Times the simulator, for docs/internals/performance.md. Run `make bench` on an idle Linux machine."""

import inspect
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import labkit
from labkit import grade, ops
from labkit.ops.op import INCLUDE, Op
from wrapcheck import Step, compile_kernel, words
from wrapcheck.check.launcher import arguments_of

ROOT = Path(__file__).parents[1]
SAY_PEAK = 'print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 // 10**6)'
PEAK = f"import sys, labkit.cli; labkit.cli.main(sys.argv[1:]); {SAY_PEAK}"
# Runs a notebook's cells as its kernel would, and prints that process's peak memory in MB.
NOTEBOOK = f"""
import contextlib, io, json, sys
import ipykernel.zmqshell, IPython
shell = IPython.InteractiveShell.instance()
with contextlib.redirect_stdout(io.StringIO()):
    for cell in json.load(open(sys.argv[1], encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            shell.run_cell("".join(cell["source"])).raise_error()
{SAY_PEAK}
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm(work: Callable[[], object]) -> float:
    work()
    return statistics.median(seconds(work) for _ in range(3))


def show(what: str, times: dict[str, float]) -> None:
    slowest = max(times, key=lambda label: times[label])
    median = statistics.median(times.values())
    print(f"{what:44} median {median:5.2f} s, worst {times[slowest]:5.2f} s ({slowest})")


def reports() -> None:
    for name in (name for name in ops.names() if "/" not in name):
        op = ops.get(name)
        runs = {f"{v}, {p.label}": partial(op.run, v, **p.settings) for v in op.versions for p in op.presets}
        show(f"{name}: {len(runs)} reports, once compiled", {label: warm(run) for label, run in runs.items()})
    sizes = {f"2^{k}": warm(partial(ops.get("lerp").run, "fixed", shape=2**k)) for k in range(10, 45, 2)}
    show("lerp, fixed, 2^10 to 2^44 elements", sizes)


def cold() -> None:
    def run(*words: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            command, env = [sys.executable, "-m", "labkit", *words], os.environ | {"LABKIT_CACHE": cache}
            return seconds(partial(subprocess.run, command, env=env, capture_output=True))

    show("labkit run, new process, empty cache", {n: run("run", n) for n in ops.names() if "/" not in n})
    kernels = sorted((ROOT / "tests" / "wrapcheck" / "cases").glob("*/*.cu"))
    launches = {
        f"{k.parent.name}/{k.stem}": (str(k), "--launch", str(k.with_name("launch.json"))) for k in kernels
    }
    show(
        "labkit check, new process, empty cache",
        {label: run("check", *words) for label, words in launches.items()},
    )


def grading() -> None:
    """CPU time, of a CUDA solution that no cache or archive has seen."""
    times = {}
    for exercise in (exercise for name in ops.names(unlisted=True) for exercise in ops.get(name).exercises):
        if exercise.name.startswith("triton/"):
            continue
        source = f"{exercise.source(exercise.solution)}// {uuid.uuid4()}\n"
        start = time.process_time()
        result = grade.grade(exercise, source)
        times[exercise.name] = time.process_time() - start
        print(f"{exercise.name:44} {len(result.runs)} cases, {result.result}, {times[exercise.name]:.2f} s")
    show("grading a right answer, not yet compiled", times)


def own_kernels() -> None:
    kernels = sorted((ROOT / "tests" / "wrapcheck" / "cases").glob("*/*.cu"))
    checks = {
        f"{k.parent.name}/{k.stem}": partial(labkit.check_kernel, k, k.with_name("launch.json"))
        for k in kernels
    }
    show(
        f"{len(checks)} kernels of tests/wrapcheck/cases, once compiled",
        {label: warm(run) for label, run in checks.items()},
    )
    folder = ROOT / "tests" / "wrapcheck" / "cases" / "quarter_step"
    text = (folder / "launch.json").read_text(encoding="utf-8")
    launch = json.loads(text.replace("1900000000", '"n"').replace("927735", '"cdiv(n, 2048)"')) | {
        "sizes": {"n": 1000}
    }
    show(
        "--vary n",
        {"quarter_step": seconds(partial(labkit.check_kernel, folder / "buggy.cu", launch, vary="n"))},
    )


def searches() -> None:
    """Each core op's buggy and fixed version, over the sizes that its lesson varies."""
    shapes: dict[str, Callable[..., dict[str, object]]] = {
        "lerp": lambda n: {"shape": (n,)},
        "cross": lambda outer, inner: {"shape": (outer, 3, inner), "axis": 1},
        "grid_sample": lambda n: {"shape": (n, 1, 256, 256), "grid": (n, 1, 1, 2)},
        "allclose": lambda n: {"shape": (n,), "mismatch": "none"},
        "sweep/elementwise_grad": lambda n: {"shape": (n,)},
    }
    times = {}
    for name, settings_at in shapes.items():
        for version in ("buggy", "fixed"):
            times[f"{name} {version}"] = seconds(partial(search, ops.get(name), version, settings_at))
    show(f"{len(times)} searches over the lessons' ops", times)


def search(op: Op, version: str, settings_at: Callable[..., dict[str, object]]) -> None:
    names = list(inspect.signature(settings_at).parameters)

    def step_at(sizes: Mapping[str, int]) -> Step:
        return op.steps_of(version, op.parse(settings_at(**sizes)))[0]

    def launch(**sizes: int) -> labkit.Launcher:
        step = step_at(sizes)
        return labkit.Launcher(str(step.kernel.name), arguments_of(step, compile_kernel(step.kernel)))

    kernel = step_at(dict.fromkeys(names, 1)).kernel
    path = op.path(version, op.parse({}))
    report = labkit.check_kernel(
        path, launch, vary=names, defines=kernel.defines, include_dirs=[op.folder, INCLUDE]
    )
    assert report.search
    print(f"{op.name} {version}:", words.searched(report.search), report.search.safe_if or "")


def hard_kernels() -> None:
    """Those in Python are timed by caught.py."""
    checks = {}
    for kernel in sorted((ROOT / "tests" / "wrapcheck" / "hard").glob("*/*.cu")):
        arch = json.loads(kernel.with_name("expected.json").read_text(encoding="utf-8")).get("arch")
        check = partial(labkit.check_kernel, kernel, kernel.with_name("launch.json"), arch=arch)
        checks[f"{kernel.parent.name}/{kernel.stem}"] = warm(check)
    show(f"{len(checks)} kernels of tests/wrapcheck/hard, once compiled", checks)


def memory() -> None:
    """The most that one check takes in a new process, once compiled."""
    peaks = {}
    for kernel in sorted((ROOT / "tests" / "wrapcheck" / "cases").glob("*/*.cu")):
        words = ["check", str(kernel), "--launch", str(kernel.with_name("launch.json"))]
        told = subprocess.run([sys.executable, "-c", PEAK, *words], capture_output=True, text=True)
        peaks[f"{kernel.parent.name}/{kernel.stem}"] = int(told.stdout.split()[-1])
    largest = max(peaks, key=lambda label: peaks[label])
    print(f"labkit check, once compiled: at most {peaks[largest]} MB ({largest})")


def explorers() -> None:
    """From a click on a preset to its report, picture and recording."""
    clicks = {}
    for name in (name for name in ops.names() if "/" not in name):
        for version in ("buggy", "fixed"):
            buttons = labkit.explore(name, version=version).presets
            clicks |= {f"{name} {version}, {button.description}": seconds(button.click) for button in buttons}
    show(f"{len(clicks)} clicks in the explorers", clicks)


def notebooks() -> None:
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        start = time.perf_counter()
        peak = subprocess.run(
            [sys.executable, "-c", NOTEBOOK, path], capture_output=True, text=True, check=True
        )
        print(f"{path.name:44} {time.perf_counter() - start:5.1f} s, {peak.stdout.split()[-1]} MB")


if __name__ == "__main__":
    reports()
    own_kernels()
    searches()
    hard_kernels()
    memory()
    explorers()
    cold()
    grading()
    notebooks()
