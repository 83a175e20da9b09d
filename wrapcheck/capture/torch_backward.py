"""Makes launchers that run a function's backward pass after it."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def forward_and_backward(function: Any) -> Callable[..., None]:
    """A launcher for an `autograd.Function`."""

    def launcher(*args: Any) -> None:
        for arg in args:
            if isinstance(arg, torch.Tensor) and arg.is_floating_point():
                arg.requires_grad_()
        with_backward(function.apply)(*args)

    return launcher


def with_backward(function: Callable[..., Any]) -> Callable[..., None]:
    """Calls it, and then runs the backward pass from its results."""

    def alias(arg: Any) -> Any:
        """Not a leaf itself, which the function could not change in place."""
        return _Alias.apply(arg) if isinstance(arg, torch.Tensor) and arg.requires_grad else arg

    def launcher(*args: Any, **options: Any) -> None:
        args, options = tuple(map(alias, args)), {name: alias(value) for name, value in options.items()}
        with _Made() as made:
            results = function(*args, **options)
        outputs = [r for r in tree_leaves(results) if isinstance(r, torch.Tensor) and r.requires_grad]
        outputs += _out_of_reach(made.tensors, outputs)
        if outputs:
            torch.autograd.backward(outputs, [torch.randn_like(output) for output in outputs])

    return launcher


def _out_of_reach(made: list[torch.Tensor], outputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """The results of an `autograd.Function` that left the call in another way, as inside an object."""
    reached, waiting = set[Any](), [output.grad_fn for output in outputs]
    while waiting:
        if (node := waiting.pop()) is not None and node not in reached:
            reached.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [one for one in made if isinstance(one.grad_fn, BackwardCFunction) and one.grad_fn not in reached]


class _Made(TorchDispatchMode):
    """Keeps every tensor that an op gives."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[torch.Tensor] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:  # or the first op would spend seconds importing it
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.tensors += [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        return result


class _Alias(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach()

    @staticmethod
    def backward(_: Any, *gradients: Any) -> Any:
        return gradients[0]
