"""The commands that run kernels: list, run and check. Each imports what it needs, to start quickly."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labkit.cli.output import json_option, json_text, print_json, print_patch, progress, progress_line
from labkit.options import arch_option, check_options, nvcc_options
from wrapcheck import LabkitError, assignments

if TYPE_CHECKING:
    from wrapcheck import Progress, Report

_STATUS = {"clean": 0, "bug": 1, "inconclusive": 3}


@click.command("list")
@json_option
def list_ops(as_json: bool) -> None:
    """List the ops."""
    from labkit import ops

    names = ops.names()
    if as_json:
        print_json(names)
    for name in () if as_json else names:
        click.echo(f"{name:<{max(map(len, names))}}  {ops.get(name).summary}")


@click.command(add_help_option=False)
@click.argument("name", metavar="OP", required=False)
@click.argument("settings", metavar="[NAME=VALUE]...", nargs=-1)
@click.option(
    "--version", default="buggy", metavar="V", help="buggy (the default), upstream, fixed or tuned."
)
@click.option("--backend", type=click.Choice(["sim", "gpu", "recorded"]), default="sim", show_default=True)
@arch_option
@click.option("--guards/--no-guards", default=True, help="On a GPU: unmapped memory around each tensor.")
@json_option
@click.option("--help", "show_help", is_flag=True, help="Show this message, and the settings of OP.")
def run(name: str | None, settings: tuple[str, ...], as_json: bool, show_help: bool, **options: Any) -> int:
    """Run an op at full size. With no settings, at a size that shows its bug."""
    from labkit import ops

    op = ops.get(name) if name else None
    if show_help:
        text = click.HelpFormatter(max_width=100)
        run.format_help(click.get_current_context(), text)
        if op:
            with text.section(f"Settings of {op.name}, with their defaults"):
                choices = [(f" ({', '.join(s.choices)})" if s.choices else "") for s in op.settings]
                text.write_dl(
                    [(f"{s.name}={s.default}", s.help + c) for s, c in zip(op.settings, choices, strict=True)]
                )
            text.write_paragraph()
            text.write_text(f"Versions: {', '.join(op.versions)}.")
            if op.pull_request:
                text.write_text(f"Upstream's fix: PaddlePaddle pull request {op.pull_request}.")
        click.echo(text.getvalue(), nl=False)
        return 0
    if op is None:
        raise click.UsageError("name an op; `labkit list` shows them all")
    given: dict[str, Any] = assignments(settings)
    op.parse(given)  # so that no setting is taken for an argument of `run`
    said, status = _shown(op.run(progress=progress, **options, **given), as_json)
    click.echo(said)
    return status


@click.command()
@click.argument("kernel", type=click.Path(path_type=Path))
@click.option("--launch", required=True, metavar="LAUNCH.json", help="The grid, the block and the arguments.")
@check_options
@nvcc_options
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="End with status 2 after this long, compiling included.",
)
@click.option("--diff", is_flag=True, help="Print only a patch that was checked again. No file is changed.")
@json_option
def check(kernel: Path, launch: str, timeout: float | None, diff: bool, as_json: bool, **options: Any) -> int:
    """Check a kernel of your own: a .cu file, a .ptx file, or a .py file with CuPy or Triton code.

    A .py file is run, as `import` would run it.
    """
    if diff and as_json:
        raise click.UsageError("--diff prints only a patch, so it cannot be used with --json")
    if diff:
        patch, sentences, status = _run(partial(_patch, kernel, launch, options), kernel, timeout)
        print_patch(patch, sentences)
    else:
        text, status = _run(partial(_check, kernel, launch, options, as_json), kernel, timeout)
        click.echo(text)
    return int(status)


def _run(task: Callable[["Progress"], Any], kernel: Path, timeout: float | None) -> Any:
    with progress_line(f"checking {kernel}") as say:
        return task(say) if timeout is None else _within(timeout, task, say)


def _patch(
    kernel: Path, launch: str, options: dict[str, Any], say: "Progress"
) -> tuple[bytes, list[str], int]:
    """The status is that of the files as they are."""
    from wrapcheck import find_patch

    patch = find_patch(kernel, launch, progress=say, **options)
    return patch.diff(), patch.sentences(), _STATUS[patch.original.verdict]


def _check(
    kernel: Path, launch: str, options: dict[str, Any], as_json: bool, say: "Progress"
) -> tuple[str, int]:
    from wrapcheck import check_kernel

    return _shown(check_kernel(kernel, launch, progress=say, **options), as_json)


def _within(timeout: float, task: Callable[["Progress"], Any], say: "Progress") -> Any:
    """Only a process can be stopped whatever it is doing."""
    from wrapcheck import Child, Lost

    def announced(tell: "Progress") -> Any:
        tell("checking")
        return task(tell)

    try:
        with Child(name="the checking process") as child:
            return child.run(announced, timeout, say)
    except Lost as error:
        raise LabkitError(str(error)) from None


def _shown(report: "Report", as_json: bool) -> tuple[str, int]:
    """What to print, and the exit status."""
    return json_text(report.to_json()) if as_json else str(report), _STATUS[report.verdict]


COMMANDS = (list_ops, run, check)
