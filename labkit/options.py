"""The options of a check, which the commands and `%%check_kernel` share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from wrapcheck import assignments

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _all_of(*options: Decorator) -> Decorator:
    """Gives a command these options, as keyword arguments for `check_kernel`."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


arch_option = click.option("--arch", metavar="TARGET", help="The GPU target to simulate, such as sm_90.")
strict_option = click.option(
    "--strict", is_flag=True, help="Report an unmarked wrap as a bug, and never as a question."
)
unproved_option = click.option(
    "--allow-unproved", is_flag=True, help="Accept sampled blocks where there is no proof."
)
policy_options = _all_of(
    strict_option,
    unproved_option,
    click.option("--require-proof", is_flag=True, help="Accept only a proof, whatever a launch file allows."),
)
compile_options = _all_of(
    click.option("-I", "include_dirs", multiple=True, metavar="FOLDER", help="Look for headers here too."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    arch_option,
)
nvcc_options = _all_of(
    click.option("--nvcc", metavar='"FLAGS"', help="Compile with nvcc and these flags."),
    click.option("-p", "compile_commands", metavar="DATABASE", help="Or as this compile_commands.json says."),
)
check_options = _all_of(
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
        "--vary",
        metavar="NAME",
        multiple=True,
        help="Check every value of this size, and report on the smallest that fails. It can be repeated.",
    ),
    click.option("--from", "from_", metavar="N", help="Where that search starts.  [default: 1]"),
    click.option("--up-to", metavar="N", help="Where it ends.  [default: at 2^36 elements]"),
    policy_options,
    compile_options,
    click.option("--backend", type=click.Choice(["sim", "gpu"]), default="sim", show_default=True),
)
