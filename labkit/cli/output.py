"""What the commands share in printing."""

import contextlib
import json
import math
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from wrapcheck import printable

QUIET_SECONDS = 2.0  # before a progress line appears
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
sarif_option = click.option(
    "--sarif", "log", type=click.Path(dir_okay=False, path_type=Path), help="Also write SARIF here."
)


def json_text(data: Any) -> str:
    return json.dumps(_finite(data), indent=1)


def print_json(data: Any) -> None:
    click.echo(json_text(data))


def _finite(data: Any) -> Any:
    """JSON has no NaN or infinity, so they become strings."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data


def print_patch(diff: bytes, sentences: list[str]) -> None:
    """A file or a pipe gets the diff's own bytes. A terminal must not obey what is in a user's source."""
    click.echo(printable(diff.decode(errors="replace")) if sys.stdout.isatty() else diff, nl=False)
    for sentence in sentences:
        progress(sentence)


def progress(text: str) -> None:
    click.echo(printable(text), err=True)


@contextlib.contextmanager
def progress_line(title: str) -> Iterator[Callable[[str], None]]:
    """Yields a function for progress. A terminal gets one line that is redrawn, and a log gets each text."""
    terminal = sys.stderr
    if not terminal.isatty():
        yield progress
        return
    latest, ended, start = [title], threading.Event(), time.monotonic()

    def draw() -> None:
        width, pause = 0, QUIET_SECONDS
        while not ended.wait(pause):
            line = printable(f"[{time.monotonic() - start:.0f} s] {' '.join(latest[-1].split())}")
            line = line[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:<{width}}", end="", file=terminal, flush=True)
            width, pause = len(line), 0.5
        if width:
            print(f"\r{'':<{width}}\r", end="", file=terminal, flush=True)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield latest.append
    finally:
        ended.set()
        thread.join()
