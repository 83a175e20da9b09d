"""The options of a check, which `labkit check` and `%%check_kernel` share."""

from collections.abc import Callable
from typing import Any

import click

from wrapcheck import assignments

arch_option = click.option("--arch", metavar="TARGET", help="The target to simulate.  [default: compute_75]")
_CHECK_OPTIONS = (
    click.option(
        "--kernel", "name", metavar="NAME", help="In place of the launch file's; may be scale<float>."
    ),
    click.option(
        "--size",
        "sizes",
        multiple=True,
        metavar="NAME=VALUE",
        help="In place of the launch file's.",
        callback=lambda _context, _option, words: assignments(words),
    ),
    click.option(
        "--vary", metavar="NAME", help="Search this size, and report on the first value that fails."
    ),
    click.option("--from", "from_", metavar="N", help="Where that search starts.  [default: 1]"),
    click.option("--up-to", metavar="N", help="Where it ends.  [default: at 2^36 elements]"),
    click.option("--strict", is_flag=True, help="Excuse only the wraps that are marked as meant."),
    click.option("-I", "include_dirs", multiple=True, metavar="FOLDER", help="Look for headers here too."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option("--backend", type=click.Choice(["sim", "gpu"]), default="sim", show_default=True),
    arch_option,
)


def check_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command those options, as keyword arguments for `check_kernel`."""
    for option in reversed(_CHECK_OPTIONS):
        command = option(command)
    return command
