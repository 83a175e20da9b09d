"""What is checked in one go: a call of a host function, or one launch of a kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wrapcheck.frontend import Kernel
from wrapcheck.model.launch import Expect, Launcher, Tensor
from wrapcheck.model.policy import Policy


class Result:
    """The argument for an `int64_t&` parameter: a number that host code hands to a library."""


@dataclass(frozen=True, eq=False)
class Step:
    """A host function is called with `args`. A kernel is launched with them, on `grid` and `block`."""

    kernel: Kernel
    args: Mapping[str, Any]  # as in a Launch, or a Result
    expect: Mapping[str, Expect] = field(default_factory=dict)
    grid: Any = None
    block: Any = None
    shared: int = 0
    constants: Mapping[str, Any] = field(default_factory=dict)
    by_name: bool = False  # the function takes those of `args` that it names, in any order
    cpu: bool = False  # the function is a CPU loop: its tensors are in host memory
    policy: Policy = field(default_factory=Policy)

    @property
    def has_launcher(self) -> bool:
        return self.kernel.host and not self.cpu

    @property
    def tensors(self) -> dict[str, Tensor]:
        return Launcher("", self.args).tensors
