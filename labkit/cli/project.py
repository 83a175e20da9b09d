"""The commands for a project's own files: kernels, init, schema and ci."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from labkit.cli.output import json_option, print_json, progress, progress_line, sarif_option
from labkit.options import compile_options, nvcc_options, policy_options
from wrapcheck import printable

_file = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@_file
@compile_options
@nvcc_options
@json_option
def kernels(file: Path, as_json: bool, **options: Any) -> None:
    """List a file's kernels, by their C++ names."""
    from wrapcheck import list_kernels

    names = list_kernels(file, progress=progress, **options)
    if as_json:
        print_json(names)
    elif names:
        click.echo(printable("\n".join(names)))
    else:
        progress(f"{file} has no kernel.")


@click.command()
@_file
@click.option(
    "--kernel", "name", metavar="NAME", help="As `labkit kernels` lists it.  [default: the only one]"
)
@compile_options
@nvcc_options
def init(file: Path, name: str | None, **options: Any) -> None:
    """Print a launch file for a kernel, with a "?" for each thing to fill in."""
    from wrapcheck import launch_template

    click.echo(launch_template(file, name, progress=progress, **options))


@click.command()
@click.argument("paths", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path))
@compile_options
@nvcc_options
@policy_options
@click.option("--require-launched", is_flag=True, help="End with status 3 if nothing launches some kernel.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=1800,
    show_default=True,
    metavar="SECONDS",
    help="For one launch file, compiling included.",
)
@sarif_option
@json_option
def ci(
    paths: tuple[Path, ...],
    require_launched: bool,
    log: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Check every launch file in a folder, and end with one table."""
    from wrapcheck import check_folder, exit_status, summary_table, write_sarif

    with progress_line("reading the launch files") as say:
        entries = check_folder(paths, progress=say, **options)
    if as_json:
        print_json([asdict(entry) for entry in entries])
    else:
        click.echo(summary_table(entries))
    if log:
        write_sarif(log, entries)
    return exit_status(entries, options["require_proof"], require_launched)


@click.command()
def schema() -> None:
    """Print the JSON Schema of launch files, for an editor."""
    from wrapcheck import SCHEMA_FILE

    click.echo(SCHEMA_FILE.read_text(encoding="utf-8"), nl=False)


COMMANDS = (kernels, init, schema, ci)
