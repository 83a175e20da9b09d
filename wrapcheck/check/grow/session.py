"""Runs the user's code with no GPU, notes its calls, and grows each of them once."""

import contextlib
import functools
import os
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wrapcheck.capture import Caught, catching
from wrapcheck.capture.arguments import Arguments
from wrapcheck.capture.calls import Noted, noting
from wrapcheck.capture.held import is_array
from wrapcheck.capture.recorder import Budget, NotComputed, Recorder, Undecided
from wrapcheck.check import listing
from wrapcheck.check.grow.call import Call
from wrapcheck.check.grow.grower import Grower, names_of, signature, with_integers
from wrapcheck.check.grow.rows import Grown, Row
from wrapcheck.check.grow.tie import Tie
from wrapcheck.check.grow.trial import Settings
from wrapcheck.check.python import traceback_of
from wrapcheck.frontend.source import MAX_SOURCE_BYTES
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import read_text
from wrapcheck.process import Progress

_NO_FUNCTION = (
    "It is launched outside any function that takes tensors, so no size can be grown. "
    "Move the launch into a function that takes its tensors as arguments, and computes the grid from them."
)


@dataclass
class Session:
    settings: Settings
    progress: Progress = lambda _: None
    rows: list[Row] = field(default_factory=list)
    launched: set[str] = field(default_factory=set)  # the kernels' names
    files: set[str] = field(default_factory=set)  # that launched them
    _seen: dict[object, list[Noted]] = field(default_factory=dict)  # these keep the ids in the key valid
    _backward: set[object] = field(default_factory=set)  # the launches of calls grown with a backward pass

    @contextlib.contextmanager
    def watching(self, name: str, path: str) -> Iterator[Recorder]:
        """The block ends early where it cannot be followed. Its calls are grown when it has ended."""
        recorder, calls = Recorder(None), list[Noted]()
        try:
            with (
                catching(self.settings.arch, Budget(every_configuration=False)) as recorder,
                noting(recorder) as calls,
            ):
                recorder.computes = True
                yield recorder
        except BaseException as error:
            if not isinstance(error, KeyboardInterrupt):
                self._take(recorder, calls, name, path)
            raise
        self._take(recorder, calls, name, path)

    def _take(self, recorder: Recorder, calls: list[Noted], name: str, path: str) -> None:
        for noted in calls:
            self.grow(noted)
        inside = {caught for noted in calls for caught in noted.launches}
        for caught in recorder.launches:  # autograd launches a backward pass, outside any call that is noted
            if caught not in inside and signature(caught) not in self._backward:
                self.rows.append(_stray(caught))
        self._count(recorder.launches)
        stopped = set(map(str, recorder.stops))
        doubts = [doubt for doubt in recorder.doubts if doubt not in stopped]
        if lost := [stop for stop in recorder.stops if not isinstance(stop, NotComputed)]:
            doubts.append(f"It ended early, so its later calls were not seen. {lost[0]}")
        elif isinstance(recorder.stop, NotComputed) and not recorder.launches:
            doubts.append(f"It launched no kernel before {recorder.stop.ending}.")
        told = "\n".join(row.why for row in self.rows if row.axis)
        for doubt in (doubt for doubt in dict.fromkeys(doubts) if doubt not in told):
            self.rows.append(Row("inconclusive", name=path, function=name, why=doubt))

    def grow(self, noted: Noted) -> None:
        call = Call(noted.function, noted.arguments, tuple(noted.launches))
        grower = Grower(call, self.settings)
        try:
            content = repr(Tie(call).content(1)), call.arguments.code(list(call.slots))
            key = call.name, call.path, content, tuple(map(with_integers, noted.launches)), call.closure
            earlier = self._seen.setdefault(key, [])
            if not any(one.state.agrees_with(noted.state) for one in earlier):
                earlier.append(noted)
                self.progress(f"growing {call.name}")
                with noted.state.restored():
                    self.rows += grower.rows()
        except LabkitError as error:
            why = f"The call could not be made again: {error}"
            self.rows.append(Row("inconclusive", why=why, **names_of(call)))
        except Exception as error:  # pytest would hide it in a test that has ended early
            why = f"labkit itself failed on this call, with {type(error).__name__}: {error}"
            self.rows.append(Row("error", why=why, **names_of(call)))
        self._count(grower.launches)
        if grower.call.backward:
            self._backward.update(map(signature, grower.launches))

    def _count(self, launches: list[Caught]) -> None:
        self.launched.update(map(_name, launches))
        self.files.update(caught.place.path for caught in launches)

    def unlaunched(self) -> dict[str, list[str]]:
        """By file: the kernels beside those that ran."""
        found = {}
        for file in sorted(file for file in self.files if Path(file).is_file()):
            found[file] = [name for name in listing.in_python(Path(file)) if name not in self.launched]
        return {file: names for file, names in found.items() if names}


def _name(caught: Caught) -> str:
    return cpp_name(caught.kernel.name or caught.kernel.file)


def _stray(caught: Caught) -> Row:
    place, name = caught.place, _name(caught)
    where = f"{place.file}:{place.line}"
    return Row("inconclusive", name=place.path, kernel=name, function=name, place=where, why=_NO_FUNCTION)


def grow(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Grown:
    """Makes this call again at larger sizes, with no GPU, and looks for the first shape that fails.

    Each array among the arguments stands for one on the GPU. It may be PyTorch's, CuPy's or NumPy's, on any
    device, or a `labkit.Tensor`.
    """
    if isinstance(function, functools.partial):
        return grow(function.func, *function.args, *args, **function.keywords | kwargs)
    if not callable(function) or type(function).__module__.startswith(("triton", "cupy")):
        kind = type(function).__name__
        raise LabkitError(f"grow needs the function that launches the kernel, not a {kind}")
    call = Call(function, Arguments.of(args, kwargs, is_array))
    if not call.tensors:
        raise LabkitError(f"no argument of {call.name} is a tensor, so there is no axis to grow")
    return Grown(Grower(call, Settings()).rows())


def grow_script(path: Path, words: Sequence[str], settings: Settings, progress: Progress) -> Grown:
    """Runs it as `python` would, with these words after its name. What it prints goes to stderr."""
    if path.suffix.lower() != ".py":
        raise LabkitError(f"{path} is not a .py file: grow runs a Python script")
    read_text(path, MAX_SOURCE_BYTES)  # for its errors
    session, file = Session(settings, progress), str(path.resolve())
    stop: Undecided | None = None
    try:
        with _as_main(path, words), session.watching(path.name, file) as recorder:
            try:
                runpy.run_path(file, run_name="__main__")
            except SystemExit as error:
                if error.code:
                    raise
        stop = recorder.stop
    except (Exception, SystemExit) as error:
        last = traceback_of(error).splitlines()[-3:]
        why = "\n".join(["The script raised an exception, so its later calls were not seen.", *last])
        session.rows.append(Row("error", name=file, function=path.name, why=why))
    if not isinstance(stop, NotComputed):
        return Grown(session.rows)
    session.files.add(file)
    why = "The script ended before it launched this kernel. Move its call above the line that reads values."
    for source, names in session.unlaunched().items():
        session.rows += [Row("inconclusive", name=source, kernel=n, function=n, why=why) for n in names]
    return Grown(session.rows, [f"The script ran only until {stop.ending}."])


@contextlib.contextmanager
def _as_main(path: Path, words: Sequence[str]) -> Iterator[None]:
    argv, folders = sys.argv, list(sys.path)
    sys.argv = [str(path), *words]
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with contextlib.chdir(os.getcwd()), contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv, sys.path[:] = argv, folders
