"""The commands that look after the workbook: lab and doctor."""

from dataclasses import asdict

import click

from labkit.cli.output import json_option, print_json


@click.command()
@click.argument("folder", default="labkit-workbook")
@click.option(
    "--reset", multiple=True, metavar="LESSON", help="Start it again (01, lerp or all). Keeps a backup."
)
@click.option("--solved", is_flag=True, help="The instructor's copy, with the exercises filled in.")
@click.option("--launch/--no-launch", default=True, help="Open JupyterLab, or only copy.")
def lab(folder: str, reset: tuple[str, ...], solved: bool, launch: bool) -> None:
    """Copy the lessons to FOLDER and open them. Your edits are never overwritten."""
    from labkit import workbook

    workbook.lab(folder, reset=reset, solved=solved, launch=launch)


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


COMMANDS = (lab, doctor)
