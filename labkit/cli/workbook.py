"""The commands that look after the workbook: lab, progress and doctor."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from labkit.cli.output import json_option, print_json


@click.command()
@click.argument("folder", default="labkit-workbook")
@click.option(
    "--reset", multiple=True, metavar="LESSON", help="Start it again (1, lerp or all). Keeps a backup."
)
@click.option("--solved", is_flag=True, help="The instructor's copy, with the exercises filled in.")
@click.option("--launch/--no-launch", default=True, help="Open JupyterLab, or only copy.")
def lab(folder: str, reset: tuple[str, ...], solved: bool, launch: bool) -> None:
    """Copy the lessons to FOLDER and open them. Your edits are never overwritten."""
    from labkit import workbook

    def agrees(question: str) -> bool:
        return sys.stdin.isatty() and click.confirm(question, default=True)

    workbook.lab(folder, reset=reset, solved=solved, launch=launch, agrees=agrees)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--csv", "csv_file", type=click.Path(dir_okay=False, path_type=Path), help="Write the table here."
)
@click.option("--run-triton", is_flag=True, help="Grade Triton answers too. That runs the learners' Python.")
def progress(folders: tuple[Path, ...], csv_file: Path | None, run_triton: bool) -> None:
    """Grade the exercises in saved notebooks: folders or zip files, of one learner or of a class."""
    from labkit.progress import grading, table

    def tell(done: int, total: int) -> None:
        if sys.stderr.isatty():
            click.echo(f"\rGraded {done} of {total} different answers.", err=True, nl=done == total)
        elif done % 10 == 0 or done == total:
            click.echo(f"Graded {done} of {total} different answers.", err=True)

    rows = grading.rows_of(folders, run_triton, tell)
    click.echo(table.as_text(rows))
    if csv_file:
        table.write_csv(rows, csv_file)


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Say what works on this machine, and how to fix the rest."""
    from labkit import doctor

    found = doctor.checks()
    if as_json:
        print_json([asdict(check) for check in found])
    else:
        click.echo(doctor.table(found))
    return 0 if doctor.can_simulate(found) else 2


COMMANDS = (lab, progress, doctor)
