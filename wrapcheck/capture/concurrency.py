"""Notices a launcher that starts another process, whose launches would go unseen."""

import os
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from typing import Any
from unittest.mock import patch

from wrapcheck.capture.recorder import recorder
from wrapcheck.capture.swap import Patch


def patches() -> Iterator[Patch]:
    for owner, name in ((BaseProcess, "start"), (os, "fork")):
        if hasattr(owner, name):  # Windows cannot fork
            yield patch.object(owner, name, _watched(getattr(owner, name)))


def _watched(start: Callable[..., Any]) -> Callable[..., Any]:
    def started(*args: Any) -> Any:
        recorder().doubts.append("The launcher starts a process, whose launches cannot be seen.")
        return start(*args)

    return started
