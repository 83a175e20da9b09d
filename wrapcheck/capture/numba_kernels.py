"""Notices a launch of a Numba kernel. It is not checked, so it must not go by unseen."""

from collections.abc import Iterator
from typing import Any, NoReturn
from unittest.mock import patch

from numba import cuda

from wrapcheck.capture.recorder import give_up, unsupported
from wrapcheck.capture.swap import Patch, swap


def patches() -> Iterator[Patch]:
    def launch(*_: Any, **__: Any) -> NoReturn:
        give_up(unsupported("Numba"))

    kind = type(cuda.jit(lambda: None))  # Numba's simulator has a class of its own
    yield patch.multiple(kind, __getitem__=launch, forall=launch)
    yield swap(cuda, "is_available", lambda: True)
