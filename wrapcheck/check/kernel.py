"""Checks a kernel of the user's own: what the function, the magic, the command and the assertion all call."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wrapcheck.catch import Script
from wrapcheck.check import described, written
from wrapcheck.check.confirm import confirm
from wrapcheck.check.python import simulate_script
from wrapcheck.check.reference import expected
from wrapcheck.check.run import simulate_step, target
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.step import Step
from wrapcheck.check.vary import describe, search_sizes
from wrapcheck.compile import Kernel, compile_kernel
from wrapcheck.errors import LabkitError
from wrapcheck.excuses import Intent, marked_lines
from wrapcheck.expressions import whole
from wrapcheck.launch import Formula, Launch, Launcher
from wrapcheck.launch_file import LaunchFile
from wrapcheck.report import Report

Described = Launch | Launcher
LaunchLike = Described | Mapping[str, Any] | str | os.PathLike[str] | Callable[..., Described]


def check_kernel(
    kernel: Any,
    launch: LaunchLike,
    *,
    name: str | None = None,
    sizes: Mapping[str, int | str] | None = None,
    vary: str | None = None,
    up_to: int | str | None = None,
    reference: Mapping[str, Formula] | None = None,
    defines: Iterable[str] | Mapping[str, Any] = (),
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    backend: str = "sim",
    arch: str | None = None,
    progress: Callable[[str], None] | None = None,
    from_: int | str | None = None,
    strict: bool = False,
    wraps: Iterable[int | str] = (),
) -> Report:
    """Looks for index overflow in one launch of a kernel, at its true size, with no GPU.

    `kernel` is CUDA source, the path of a .cu or .ptx file, or a `cupy.RawKernel`; `name` picks one of
    several, or a template such as "scale<float>". With a Launcher it may also be a Python function, or the
    path of a .py file, which is then run. `launch` is a Launch, a Launcher, a launch file's path
    or content, or a function from sizes to a Launch or a Launcher.
    `sizes` sets its sizes. `vary` names a size to search, from `from_` as far as
    `up_to`: the report is then of the first size that fails. `reference` gives outputs' right values, each
    as a function of the flat index.

    `wraps` lists the lines whose wraps are meant, as the comment `// labkit: wraps` does; with `strict` no
    other wrap is excused. A clean report's `evidence.proved` says whether it holds for every thread, or only
    for those that were sampled.
    """
    script = _script(kernel, backend, bool(name or defines or include_dirs))
    arch, given = target(backend, arch), dict(sizes or {})
    launch_at, file, start = _launcher(launch, given, vary)
    code = script or _kernel(kernel, name or (file.kernel if file else None), defines, include_dirs)
    intent = Intent(strict, marked_lines(wraps) | (file.wraps if file else frozenset()), comments=True)

    def run(launch: Described, quick: bool = True) -> Simulated:
        if isinstance(code, Script):
            if not isinstance(launch, Launcher):
                raise LabkitError('Python code needs a "launcher": the function that launches its kernels')
            return simulate_script(code, launch, reference or {}, arch, quick, intent)
        expect = expected(launch.tensors, reference or {})
        if isinstance(launch, Launch):
            step = Step(code, launch.args, expect, launch.grid, launch.block, launch.shared)
        elif name:
            raise LabkitError(f"the launcher {launch.name} chooses its own kernels: do not name one")
        elif launch.arrays:
            raise LabkitError(f'"arrays" is for a launcher in Python, and {code.file} is not Python')
        else:
            step = Step(code.function(launch.name), launch.args, expect)
        simulated = simulate_step(replace(step, intent=intent), arch, quick)
        report = written.judged(simulated.report, launch.tensors, simulated.runs)
        report = described.doubted(report, simulated.runs.arguments)
        if not quick:
            said = described.cautions(launch.tensors, simulated.runs.simulations)
            report = replace(report, cautions=tuple(dict.fromkeys([*report.cautions, *said])))
        return replace(simulated, report=report)

    search = None
    if vary:
        if start is not None:
            launch_at(**given)  # a mistake in the launch is an error, not a size to pass over
        top = None if up_to is None else whole(up_to, "up_to")
        bottom = 1 if from_ is None else whole(from_, "from")
        search = search_sizes(vary, lambda n: launch_at(**given | {vary: n}), run, start, top, bottom)
        given[vary] = search.first_failing or search.tried[-1][0]
    elif up_to is not None or from_ is not None:
        bound = "from" if up_to is None else "up_to"
        raise LabkitError(f"{bound} bounds a search: also name the size to vary")
    simulated = run(launch_at(**given), quick=False)
    report: Report = confirm(simulated, progress=progress) if backend == "gpu" else simulated.report
    if search and search.doubt and report.verdict == "clean":  # the sizes that matter may lie beyond
        report = replace(report, verdict="inconclusive", message="The search did not reach its end.")
    title = " ".join([report.title, *(f"{size}={value}" for size, value in given.items())])
    return replace(
        report, title=title, search=search, notes=(*(describe(search) if search else ()), *report.notes)
    )


def ptx_of(kernel: Any, *, debug: bool = False, arch: str | None = None, name: str | None = None) -> str:
    """The PTX that the simulator runs for one build of a kernel, which is given as to `check_kernel`."""
    return compile_kernel(_kernel(kernel, name, (), ()), arch).ptx("debug" if debug else "optimized").text


def _launcher(
    launch: LaunchLike, given: dict[str, Any], vary: str | None
) -> tuple[Callable[..., Described], LaunchFile | None, int | None]:
    """A function from sizes to a Launch, the launch file if there is one, and the value of `vary`."""
    if isinstance(launch, Described):
        if given or vary:
            kind = type(launch).__name__
            raise LabkitError(f"a {kind} has no named sizes: pass a function, such as lambda n: {kind}(...)")
        return lambda: launch, None, None
    if callable(launch):
        given |= {size: whole(value, size) for size, value in given.items()}
        try:
            bound = inspect.signature(launch).bind(**({vary: None} if vary else {}) | given)
        except TypeError as error:
            raise LabkitError(f"the sizes do not fit the launch function: {error}") from None
        return launch, None, bound.arguments.get(vary or "")
    if not isinstance(launch, Mapping | str | os.PathLike):
        raise LabkitError(
            f"launch must be a Launch, a dict, a path or a function, not a {type(launch).__name__}"
        )
    file = LaunchFile(launch) if isinstance(launch, Mapping) else LaunchFile.read(Path(launch))
    if vary:
        file.sizes({vary: 1})
    return file.launch, file, file.sizes(given).get(vary or "")


def _script(kernel: Any, backend: str, has_flags: bool) -> Script | None:
    is_file = isinstance(kernel, str | os.PathLike) and str(kernel).lower().endswith(".py")
    if not (is_file or (callable(kernel) and type(kernel).__name__ != "RawKernel")):
        return None
    if type(kernel).__module__.startswith("triton"):
        raise LabkitError("give the function that launches this Triton kernel, or use `labkit.checking`")
    if backend == "gpu":
        raise LabkitError("a Python launcher is only simulated: on a GPU, simply run it")
    if has_flags:
        raise LabkitError("Python code chooses its own kernels, defines and include folders")
    return Script(Path(kernel) if is_file else kernel)


def _kernel(kernel: Any, name: str | None, defines: Any, include_dirs: Any) -> Kernel:
    defines = [defines] if isinstance(defines, str) else defines
    folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else list(include_dirs)
    if isinstance(kernel, os.PathLike) or (isinstance(kernel, str) and not set(kernel) & set("\n{;")):
        return Kernel.from_file(Path(kernel), name, defines=defines, include_dirs=folders)
    if isinstance(kernel, str):
        file = "kernel.ptx" if "\n.address_size" in kernel else "kernel.cu"
        return Kernel.from_text(kernel, name, file=file, defines=defines, include_dirs=[*folders, Path()])
    if type(kernel).__name__ != "RawKernel":
        raise LabkitError(
            f"kernel must be CUDA source, a path or a cupy.RawKernel, not a {type(kernel).__name__}"
        )
    if defines or folders:
        raise LabkitError("a RawKernel brings its own defines and include folders, in its options")
    from wrapcheck import gpu

    return gpu.from_raw_kernel(kernel)
