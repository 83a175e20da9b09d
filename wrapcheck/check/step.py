"""One step of an op: a launcher's arithmetic, and the launch that it leads to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wrapcheck.compile import Kernel
from wrapcheck.launch import Expect, Tensor

VARIANTS = ("int", "long long")  # the template argument that a launcher's `variant` picks


@dataclass(frozen=True)
class Slot:
    """An argument that the launcher computes: what it stored in its `Out` parameter of this name."""

    name: str


@dataclass(frozen=True, eq=False)
class Step:
    """The launcher is the one-thread kernel `plan` in the same file as `kernel`.

    It gets `sizes` by parameter name and fills its `Out` parameters. Those called blocks, blocks_y, blocks_z,
    threads and shared_bytes shape the launch; if blocks stays unset, nothing is launched. One called variant
    picks the kernel's template argument. With no `args`, the step is the launcher alone, and every `Out` is a
    number that it hands to a library.
    """

    kernel: Kernel
    sizes: Mapping[str, int]
    args: Mapping[str, Any] | None = None  # as in a Launch, or a Slot
    expect: Mapping[str, Expect] = field(default_factory=dict)
    plan: str = "plan"
    host: bool = False  # `kernel` is a CPU loop: one thread, simulated as written; `plan` is not run
    grid: Any = None  # with `block`, a launch that is given outright; `plan` is not run
    block: Any = None

    @property
    def has_launcher(self) -> bool:
        return not self.host and self.grid is None

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in (self.args or {}).items() if isinstance(value, Tensor)}
