"""Where a tensor's elements lie in its storage. A view's strides may leave gaps between them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


class Elements:
    """A tensor's distinct elements, numbered in the order of their places in its storage."""

    def __init__(self, shape: Sequence[int], strides: Sequence[int] | None) -> None:
        pairs = [(1, math.prod(shape))] if strides is None else zip(strides, shape, strict=True)
        self.axes = sorted((stride, size) for stride, size in pairs if stride and size > 1)
        self.count = math.prod(size for _, size in self.axes) if all(shape) else 0

    @property
    def nested(self) -> bool:
        """Each axis steps over all of the finer ones. Only then does the numbering hold."""
        spans = [stride * (size - 1) for stride, size in self.axes]
        return all(stride > sum(spans[:k]) for k, (stride, _) in enumerate(self.axes))

    def place(self, number: Any) -> Any:
        """The storage index of the elements with these numbers."""
        index = number * 0
        for stride, size in self.axes:
            index, number = index + number % size * stride, number // size
        return index

    def number(self, index: Any) -> Any:
        """That of the last element at or before each storage index."""
        number = index * 0
        for stride, size in reversed(self.axes):
            steps = np.minimum(index // stride, size - 1)
            number, index = number * size + steps, index - steps * stride
        return number

    def hold(self, index: Any) -> Any:
        """Which of these storage indices are elements, and not gaps."""
        return self.place(self.number(index)) == index
