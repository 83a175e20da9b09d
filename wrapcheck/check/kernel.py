"""Checks a kernel of the user's own: what the function, the magic, the command and the assertion all call."""

import contextlib
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wrapcheck.capture import Script
from wrapcheck.check import described, inputs, written
from wrapcheck.check.all_sizes import prove_sizes
from wrapcheck.check.confirm import confirm
from wrapcheck.check.project.entry import contents, tell, telling_errors, watchers
from wrapcheck.check.python import simulate_script
from wrapcheck.check.reference import expected
from wrapcheck.check.reports import in_doubt
from wrapcheck.check.run import simulate_step, target
from wrapcheck.check.simulate import Simulated
from wrapcheck.check.size_map import map_of
from wrapcheck.check.step import Step
from wrapcheck.check.vary import Described, Search, Space
from wrapcheck.frontend import Kernel, nvidia_ptx
from wrapcheck.model import words
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.expressions import whole
from wrapcheck.model.launch import Formula, Launch, Launcher
from wrapcheck.model.launch_file import LaunchFile, size_names
from wrapcheck.model.policy import Policy, marked_lines
from wrapcheck.model.report import Report, SizeSearch
from wrapcheck.prove import AllSizes, NotFollowed, Ranges

LaunchLike = Described | Mapping[str, Any] | str | os.PathLike[str] | Callable[..., Described]
_MAX_SEARCHES = 3  # sizes that are tried in turn


@telling_errors()
def check_kernel(
    kernel: Any,
    launch: LaunchLike,
    *,
    name: str | None = None,
    sizes: Mapping[str, int | str] | None = None,
    vary: str | Iterable[str] | None = None,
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
    nvcc: str | Iterable[str] | None = None,
    compile_commands: str | os.PathLike[str] | None = None,
    allow_unproved: bool = False,
    require_proof: bool = False,
    size_map: bool = False,
) -> Report:
    """Looks for index overflow in one launch of a kernel, at its full size, with no GPU.

    `kernel` is CUDA source, the path of a .cu or .ptx file, or a `cupy.RawKernel`; `name` picks one of
    several, or a template such as "scale<float>". With a Launcher it may also be a Python function, or the
    path of a .py file, which is then run. `launch` is a Launch, a Launcher, a launch file's path
    or content, or a function from sizes to a Launch or a Launcher.
    `sizes` sets its sizes. `vary` names a size to search, or several, each from `from_` as far as
    `up_to`: the report is then of the smallest shape that fails. With two, `size_map` also runs the shapes
    for a map. `reference` gives outputs' right values, each
    as a function of the flat index. With `nvcc`, its flags, or with `compile_commands`, the path of a
    compile_commands.json, the file is compiled by nvcc as its project does.

    `wraps` lists the lines whose wraps are intentional, as the comment `// labkit: wraps` does. With
    `strict`, any other wrap is a bug and never a question. A clean verdict is proved for every thread, unless
    `allow_unproved` or the launch file accepts sampling. `require_proof` overrides both.
    """
    has_flags = bool(name or defines or include_dirs) or nvcc is not None or compile_commands is not None
    script = inputs.script_of(kernel, backend, has_flags) if inputs.is_python(kernel) else None
    arch, given, folders = target(backend, arch), dict(sizes or {}), inputs.folders_of(include_dirs)
    varied = size_names(vary, "vary")
    launch_at, file, own = _launcher(launch, given, varied)
    bottom, top, limit = None, None, None
    if (
        file
        and file.vary
        and (set(varied) == set(file.vary) or not (varied or given.keys() >= set(file.vary)))
    ):
        varied = varied or tuple(size for size in file.vary if size not in given)
        bottom, top, limit = file.bounds(given)
        limit = None if varied[0] in given else limit
    if not varied and (up_to is not None or from_ is not None):
        raise LabkitError(
            f"{'from' if up_to is None else 'up_to'} bounds a search: also name the size to vary"
        )
    if file or (varied and own.keys() >= set(varied)):
        launch_at(**given)  # a mistake in the launch is an error, not a size to pass over
    chosen = name or (file.kernel if file else None)
    code = script or inputs.kernel_of(
        kernel, chosen, defines, folders, nvcc, compile_commands, arch, progress
    )
    allowed = (allow_unproved or bool(file and file.allow_unproved)) and not require_proof
    marked = marked_lines(wraps) | (file.wraps if file else frozenset())
    policy = Policy(strict, marked, comments=True, allow_unproved=allowed)
    launched: set[str] = set()

    def run(launch: Described, quick: bool = True) -> Simulated:
        described.require_fills_fit(launch.tensors)
        if isinstance(code, Script):
            if not isinstance(launch, Launcher):
                raise LabkitError('Python code needs a "launcher": the function that launches its kernels')
            return simulate_script(code, launch, reference or {}, arch, quick, policy)
        step = replace(_step(code, launch, name, policy), expect=expected(launch.tensors, reference or {}))
        simulated = simulate_step(step, arch, quick)
        report = written.judged(simulated.report, launch.tensors, simulated.runs)
        report = described.with_members(report, simulated.runs.arguments)
        report = described.with_idleness(report, simulated.runs.simulations)
        cautions = dict.fromkeys([*report.cautions, *described.cautions(simulated.runs.simulations)])
        return replace(simulated, report=replace(report, cautions=tuple(cautions)))

    def quickly(launch: Described) -> Simulated:
        simulated = run(launch)
        launched.update(simulated.report.launches)
        return simulated

    def prove(ranges: Ranges, most: int | None) -> AllSizes:
        if isinstance(code, Script):
            raise NotFollowed("the launcher is Python")
        return prove_sizes(
            lambda at: [_step(code, launch_at(**{**given, **at}), name, policy)], ranges, arch, most
        )

    space = Space(
        varied, lambda at: launch_at(**{**given, **at}), quickly, prove, own, compares=bool(reference)
    )
    searcher, search = None, None
    if varied:
        top = top if up_to is None else whole(up_to, "up_to")
        bottom = (bottom or 1) if from_ is None else whole(from_, "from")
        searcher = Search(replace(space, bottom=bottom, up_to=top, limit=limit))
        search = searcher.run()
        if size_map and len(varied) == 2:
            search = replace(search, map=map_of(searcher, search))
        given |= searcher.shown(search)
        if file and file.vary:
            _require_sizes_matter(space, [size for size in varied if size in file.vary], searcher)
    last = launch_at(**given)
    if backend == "gpu" and isinstance(last, Launch) and last.constants:
        raise LabkitError("a launch with constants is only simulated: they cannot be set on a GPU")
    simulated = written.with_filled(
        run(last, quick=False), last.tensors, searcher.filled if searcher else frozenset()
    )
    report: Report = confirm(simulated, progress=progress) if backend == "gpu" else simulated.report
    if search and search.doubt and not search.accepted:  # the sizes that matter may lie beyond
        advice = "End the search below that size with `--up-to`, or start it above with `--from`."
        report = in_doubt(report, "The search did not reach its end.", advice)
    report = searcher.with_others(report, search) if searcher and search else report
    if watchers:
        values = file.sizes(given) if file else {size: whole(n, size) for size, n in given.items()}
        found = search or (_first_failure(report, values, space) if report.verdict == "bug" else None)
        more = contents(
            inputs.path_of(kernel), code, isinstance(last, Launch), arch, {*launched, *report.launches}
        )
        tell(report, found, [Path(more["source"]).parent, *folders], sizes=values, **more)
    title = " ".join([report.title, *(f"{size}={value}" for size, value in given.items())])
    return replace(
        report,
        title=title,
        search=search,
        notes=(*(words.search_notes(search) if search else ()), *report.notes),
    )


def ptx_of(kernel: Any, *, debug: bool = False, arch: str | None = None, name: str | None = None) -> str:
    """The PTX of one build of a kernel, which is given as to `check_kernel`."""
    return nvidia_ptx(inputs.kernel_of(kernel, name), "debug" if debug else "optimized", arch).text


def _step(code: Kernel, launch: Described, name: str | None, policy: Policy) -> Step:
    if isinstance(launch, Launch):
        return Step(
            code, launch.args, {}, launch.grid, launch.block, launch.shared, launch.constants, policy=policy
        )
    if name:
        raise LabkitError(f"the launcher {launch.name} chooses its own kernels: do not name one")
    if launch.arrays:
        raise LabkitError(f'"arrays" is for a launcher in Python, and {code.file} is not Python')
    if code.framework == "torch":
        code = replace(code, dtypes=tuple(sorted({tensor.dtype.name for tensor in launch.tensors.values()})))
    return Step(code.function(launch.name), launch.args, policy=policy)


def _require_sizes_matter(space: Space, names: list[str], searcher: Search) -> None:
    for name in names:
        values = {searcher.named(shape)[name] for shape in searcher.reports}
        with contextlib.suppress(LabkitError):
            ends = {
                repr(space.launch_at({name: size}))
                for size in (min(values, default=1), max(values, default=1))
            }
            if len(ends) == 1 < len(values):
                break
    else:
        return
    raise LabkitError(f'"vary" is {name!r}, but the launch does not change with that size')


def _launcher(
    launch: LaunchLike, given: dict[str, Any], vary: tuple[str, ...]
) -> tuple[Callable[..., Described], LaunchFile | None, dict[str, int]]:
    """A function from sizes to a Launch, the launch file if there is one, and the sizes that have values."""
    if isinstance(launch, Described):
        if given or vary:
            kind = type(launch).__name__
            raise LabkitError(f"a {kind} has no named sizes: pass a function, such as lambda n: {kind}(...)")
        return lambda: launch, None, {}
    if callable(launch):
        given |= {size: whole(value, size) for size, value in given.items()}
        try:
            inspect.signature(launch).bind(**dict.fromkeys(vary) | given)
        except TypeError as error:
            name = next(iter(inspect.signature(launch).parameters), "NAME")
            advice = f"Give each size with `--size {name}=VALUE`, or search one with `--vary {name}`."
            in_python = f'In Python those are `sizes={{"{name}": VALUE}}` and `vary="{name}"`.'
            why = f"the sizes do not fit the launch function: {error}"
            raise LabkitError(f"{why}. {advice} {in_python}") from None
        return launch, None, dict(given)
    if not isinstance(launch, Mapping | str | os.PathLike):
        raise LabkitError(
            f"launch must be a Launch, a dict, a path or a function, not a {type(launch).__name__}"
        )
    file = LaunchFile(launch) if isinstance(launch, Mapping) else LaunchFile.read(Path(launch))
    if unknown := [size for size in vary if size not in file.content.get("sizes", {})]:
        file.sizes({unknown[0]: 1})  # which refuses it
    return file.launch, file, file.sizes(given)


def _first_failure(
    report: Report,
    sizes: Mapping[str, int],
    space: Space,
) -> SizeSearch | None:
    """For a bug at one launch: the first value of its largest size that brings on the same bug."""

    def cause(found: Report) -> list[tuple[str | None, int | None]]:
        return [(finding.file, finding.line) for finding in found.findings[:1]]

    for name in sorted((name for name in sizes if sizes[name] > 1), key=lambda name: -sizes[name])[
        :_MAX_SEARCHES
    ]:
        with contextlib.suppress(LabkitError):
            searcher = Search(replace(space, names=(name,), own=sizes, up_to=sizes[name]))
            search = searcher.run()
            found = search.first_failing and search.last_passing and not search.doubt
            if found and cause(searcher.reports[search.first_failing or 0,]) == cause(report):
                return search
    return None
