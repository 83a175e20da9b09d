"""What a Python launcher did, as plain data: its launches, and what it put in their tensors between them."""

import contextlib
import inspect
import itertools
import linecache
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import FrameType
from typing import NoReturn

import numpy as np

from wrapcheck.capture.storage import FIRST_ADDRESS, Storage, View
from wrapcheck.frontend import Jitted, Kernel, compile_kernel
from wrapcheck.frontend.source import shown_name
from wrapcheck.ir import pointers
from wrapcheck.model.binding import Argument, Cell, Filled
from wrapcheck.model.device import ASKED, MULTIPROCESSORS
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Tensor, Unfilled, Unknown
from wrapcheck.model.verdict import Unproved

MAX_LAUNCHES = 4096
MAX_READ = 2**24  # elements that Python code may read back
FRAMEWORKS = ("wrapcheck", "labkit", "triton", "torch", "cupy", "numpy", "contextlib")


class Undecided(BaseException):
    """The launcher cannot be followed further. It is no Exception, so that the launcher does not catch it."""


class NotComputed(Undecided):
    """It needs values that only a GPU would have computed."""

    def __init__(self, why: str, place: "Place | None" = None) -> None:
        super().__init__(why)
        self.ending = f"{place or Place.here()}, which reads values that were never computed"


class OutOfTime(BaseException):
    """It is no Exception either."""


@dataclass(frozen=True)
class Budget:
    """How much of a launcher's work is taken on."""

    every_configuration: bool = True  # of an autotuner, or only its first
    deadline: float = math.inf  # of the process's CPU time, after which no launch is begun

    def keep_time(self) -> None:
        if time.process_time() > self.deadline:
            raise OutOfTime


NO_LIMIT = Budget()


@dataclass(frozen=True)
class Place:
    path: str
    line: int

    @classmethod
    def here(cls) -> "Place":
        """The innermost line of the user's code that is running."""
        frame = next(iter(users_frames()), None)
        return cls(frame.f_code.co_filename, frame.f_lineno) if frame else cls("", 0)

    @property
    def file(self) -> str:
        return shown_name(self.path)

    @property
    def text(self) -> str:
        return "".join(linecache.getlines(self.path))

    def __str__(self) -> str:
        return f"line {self.line} of {self.file}"


def is_users(frame: FrameType) -> bool:
    return package_of(frame) not in FRAMEWORKS


def is_installed_file(path: str | Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def users_frames() -> Iterable[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if is_users(frame):
            yield frame


@dataclass(eq=False)
class Caught:
    """One launch. Its tensors are named by their storages."""

    kernel: Kernel
    launch: Launch  # with no arguments
    arguments: tuple[Argument, ...]
    place: Place
    opted_in: bool = True
    mistake: str = ""  # an argument that its parameter reads as something else
    configuration: str = ""  # of an autotuner
    spare: bool = False  # another configuration follows, from the same contents


@dataclass(frozen=True)
class DryLaunch:
    """What can be told of a launch without compiling its kernel."""

    grid: tuple[int, ...]
    elements: tuple[int, ...]  # of each storage that it is given
    constants: tuple[int, ...] = ()  # the integers that the kernel is compiled for
    block: tuple[int, ...] = ()  # its threads and its shared memory, if the launcher chooses them


@dataclass
class Recorder:
    arch: str | None
    budget: Budget = NO_LIMIT
    actions: list[Caught | Filled] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    invented: list[Unproved] = field(default_factory=list)  # where Python code was given default values
    doubts: list[str] = field(default_factory=list)
    if_cut_short: list[tuple[str, str]] = field(
        default_factory=list
    )  # doubts, by a tensor that is not reached
    frameworks: set[str] = field(default_factory=set)  # whose arrays were seen
    unpatched: dict[str, str] = field(default_factory=dict)  # why, by the package that was left alone
    asked_target: bool = False  # whether the launcher asked which kind of GPU it has
    untried: bool = False  # an autotuner has configurations that the budget leaves out
    storages: dict[str, Storage] = field(default_factory=dict)
    given: dict[str, Tensor] = field(default_factory=dict)  # the launcher's own arguments
    views: dict[Tensor, View] = field(default_factory=dict)  # of the Tensors that were handed to kernels
    jitted: dict[object, Jitted] = field(default_factory=dict)
    count: int = 0  # of launches
    stops: list[Undecided] = field(default_factory=list)  # even those that the code caught
    computes: bool = False  # PyTorch's ops on small tensors are run on the CPU, if their values are read
    dry_launches: list[DryLaunch] | None = None  # given a list, launches are only noted there
    token: object = field(default_factory=object)  # tells this check from others, and holds nothing
    _listed: dict[str, Tensor] = field(default_factory=dict)  # what the actions have left in each storage

    @property
    def launches(self) -> list[Caught]:
        return [action for action in self.actions if isinstance(action, Caught)]

    @property
    def stop(self) -> Undecided | None:
        return next(iter(self.stops), None)

    def name(self, storage: Storage, wanted: str) -> str:
        """Its own name, or else that of the first parameter that it is passed as."""
        for name, known in self.storages.items():
            if known is storage:
                return name
        name = wanted = storage.name or wanted
        for number in range(2, len(self.storages) + 2):
            name = f"{wanted} ({number})" if name in self.storages else name
        self.storages[name] = storage
        return name

    def view(self, tensor: Tensor) -> View:
        if tensor not in self.views:
            self.views[tensor] = View.of(tensor)
        return self.views[tensor]

    def pointer(self, view: View, parameter: str, offset: int = 0) -> Cell:
        return Cell(offset, 8, view.offset % 2**64, self.name(view.storage, parameter))

    def count_launch(self) -> None:
        self.budget.keep_time()
        self.count += 1
        if self.count > MAX_LAUNCHES:
            give_up(f"makes more than {MAX_LAUNCHES:,} launches.")

    def add(self, caught: Caught) -> None:
        self.count_launch()
        self.settle(cell.tensor for argument in caught.arguments for cell in argument.cells if cell.tensor)
        self.actions.append(caught)
        if not caught.spare:
            self.take_effect(caught)

    def take_effect(self, caught: Caught) -> None:
        for name in pointers.outputs(compile_kernel(caught.kernel, self.arch).program(), caught.arguments):
            self.storages[name].forget(f"which the launch on {caught.place} computes")
            self._listed[name] = self.storages[name].tensor

    def settle(self, names: Iterable[str]) -> None:
        """Lists what the framework has put in these storages since the last launch."""
        for name in names:
            tensor = self.storages[name].tensor
            if self._listed.get(name) is not tensor:
                if _holds_addresses(tensor):
                    give_up(f"hands a kernel `{name}`, a table of pointers, which cannot be followed.")
                self._listed[name] = tensor
                self.actions.append(Filled(name, tensor))

    def other_choices(self) -> Iterator["Recorder"]:
        """The same actions if each autotuner takes its first configuration, then its second, and so on."""
        for k in itertools.count():
            actions, spares, found = list[Caught | Filled](), list[Caught](), False
            for action in self.actions:
                if isinstance(action, Caught) and action.spare:
                    spares.append(action)
                elif isinstance(action, Caught):
                    actions.append(replace(spares[k], spare=False) if spares[k:] else action)
                    spares, found = [], found or bool(spares[k:])
                else:
                    actions.append(action)
            if not found:
                return
            yield replace(self, actions=actions)

    def start_again(self) -> None:
        vars(self).update(
            vars(
                Recorder(
                    self.arch,
                    self.budget,
                    cautions=self.cautions,
                    doubts=self.doubts,
                    invented=self.invented,
                    unpatched=self.unpatched,
                    asked_target=self.asked_target,
                    token=self.token,
                )
            )
        )

    def caution(self, text: str) -> None:
        if text not in self.cautions:
            self.cautions.append(text)

    def doubt(self, place: Place, what: str) -> None:
        self.doubts.append(f"On {place}, the launcher {what}")


running: list[Recorder] = []  # at most one


def recorder() -> Recorder:
    if not running:
        raise LabkitError("a stand-in has no memory: use it within `with labkit.checking():`")
    return running[-1]


def doubt(what: str) -> None:
    """The launcher goes on, and a bug is still found."""
    recorder().doubt(Place.here(), what)


def give_up(what: str, kind: type[Undecided] = Undecided) -> NoReturn:
    doubt(what)
    now = recorder()
    now.stops.append(kind(now.doubts[-1]))
    raise now.stops[-1]


def unsupported(name: str) -> str:
    return f"uses {name}, which labkit does not support: it checks CuPy's RawKernels and Triton's kernels."


@contextlib.contextmanager
def launching() -> Iterator[None]:
    """A launcher may catch our error and go on, and the launch must not then pass for checked."""
    try:
        yield
    except LabkitError as error:
        recorder().doubts.append(f"The launch on {Place.here()} could not be checked: {error}")
        raise


def shows_values() -> bool:
    """Whether `repr` reads a stand-in. If it did in pytest's traceback, a failed test would be skipped."""
    if not (running and recorder().computes):
        return False
    return all(frame.f_globals.get("__name__") != "_pytest._io.saferepr" for frame in users_frames())


def read_back(view: View) -> np.ndarray:
    """Its values, for Python code."""
    tensor = view.read()
    if tensor is None or tensor.range:
        fill = view.storage.tensor.fill
        why = fill.why if isinstance(fill, Unknown) else "whose values are not known. Give it a fill."
        known = [name for name, storage in recorder().storages.items() if storage is view.storage]
        give_up(f"reads {f'`{known[0]}`' if known else 'a tensor'}, {why}", NotComputed)
    if isinstance(view.storage.tensor.fill, Unfilled):
        place, why = Place.here(), "the launcher reads a tensor whose values were not described"
        advice = 'Give that tensor its real values, as a `"fill"`.'
        recorder().invented.append(Unproved(place.file, place.line, why, "data", advice))
    if tensor.size > MAX_READ:
        give_up(f"reads {tensor.size:,} elements back, and the limit is {MAX_READ:,}.")
    return tensor.at(np.arange(tensor.size)).reshape(tensor.shape)


def computed_by(operation: str) -> str:
    return f"which `{operation}` computes on {Place.here()}"


def uninitialised() -> str:
    return f"which is made on {Place.here()} and not filled"


def multiprocessors() -> int:
    recorder().caution(ASKED)
    return MULTIPROCESSORS


def _holds_addresses(tensor: Tensor) -> bool:
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize < 8:
        return False
    values: Sequence[int] = tensor.at(np.arange(min(tensor.size, 4096)))
    return any(
        Storage.at(int(value)) for value in np.extract(np.greater_equal(values, FIRST_ADDRESS), values)
    )
