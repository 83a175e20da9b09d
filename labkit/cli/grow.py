"""The command that checks a script's calls at larger sizes."""

from dataclasses import asdict
from pathlib import Path

import click

from labkit.cli.output import json_option, print_json, progress, progress_line, sarif_option
from labkit.options import arch_option, strict_option, unproved_option
from wrapcheck import DEFAULT_SECONDS


@click.command()
@click.argument("script", type=click.Path(path_type=Path))
@click.argument("words", metavar="[-- ARGUMENT...]", nargs=-1)
@arch_option
@strict_option
@unproved_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Of CPU time for one call. After that, no further size is begun.",
)
@click.option(
    "--save",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write each row here as a launch file.",
)
@sarif_option
@json_option
def grow(
    script: Path,
    words: tuple[str, ...],
    arch: str | None,
    strict: bool,
    allow_unproved: bool,
    timeout: float,
    folder: Path | None,
    log: Path | None,
    as_json: bool,
) -> int:
    """Run a CuPy or Triton script with no GPU, and check its calls at larger sizes."""
    from wrapcheck import Policy, Settings, grow_script

    settings = Settings(arch, Policy(strict, comments=True, allow_unproved=allow_unproved), timeout)
    with progress_line(f"running {script}") as say:
        grown = grow_script(script, words, settings, say)
    if as_json:
        print_json([{k: v for k, v in asdict(row).items() if k != "saved"} for row in grown.rows])
    else:
        click.echo(str(grown))
    if log:
        grown.write_sarif(log)
    for line in grown.save(folder) if folder else ():
        progress(line)
    return grown.status


COMMANDS = (grow,)
