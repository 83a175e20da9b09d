"""What goes to the GPU and what comes back, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from labkit.binding import Argument
from labkit.kernel import Kernel
from labkit.launch import Expect, Launch
from labkit.report import Answer, Outcome, State, TensorMap

Progress = Callable[[str], None]  # is told what a job is doing


@dataclass(frozen=True)
class Job:
    """One launch of one build."""

    kernel: Kernel
    launch: Launch
    arguments: tuple[Argument, ...]
    expect: Mapping[str, Expect] = field(default_factory=dict)  # by tensor name
    read_only: frozenset[str] = frozenset()  # the tensors known to be inputs
    debug: bool = False


@dataclass(frozen=True)
class Measurement:
    """What the GPU did with a job. Its outcome is never "hang": a timeout proves nothing, so is "unknown"."""

    outcome: Outcome
    message: str = ""
    tensors: tuple[TensorMap, ...] = ()
    answer: Answer | None = None
    first_bad: tuple[str, int, State] | None = None  # tensor, element, and whether wrong or unwritten
    seconds: float = 0.0  # the whole job: compiling, filling, running and comparing
    bytes_used: int = 0  # GPU memory for tensors and work space
