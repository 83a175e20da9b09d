"""What goes to a GPU and what comes back, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wrapcheck.frontend import Kernel
from wrapcheck.model.binding import Argument, Memset
from wrapcheck.model.launch import Expect, Launch
from wrapcheck.model.report import Answer, Outcome, State, TensorMap


@dataclass(frozen=True)
class Job:
    """One launch of one build."""

    kernel: Kernel
    launch: Launch
    arguments: tuple[Argument, ...]
    expect: Mapping[str, Expect] = field(default_factory=dict)  # by tensor name
    read_only: frozenset[str] = frozenset()  # the tensors known to be inputs
    debug: bool = False
    sequence: "tuple[Job | Memset, ...]" = ()  # all that a launcher does, if that is more than this launch
    poisoned: frozenset[str] = frozenset()  # outputs that must be written, and have no reference


@dataclass(frozen=True)
class Measurement:
    """What the GPU did with a job. Its outcome is never "hang": a timeout proves nothing, so is "unknown"."""

    outcome: Outcome
    message: str = ""
    tensors: tuple[TensorMap, ...] = ()
    answer: Answer | None = None
    first_bad: tuple[str, int, State] | None = None  # tensor, element, and whether wrong or unwritten
    bytes_used: int = 0  # GPU memory for tensors and work space
