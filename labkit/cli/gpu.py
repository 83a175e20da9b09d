"""The commands that need a GPU."""

from pathlib import Path

import click


@click.command()
@click.argument("names", metavar="[OP]...", nargs=-1)
@click.option(
    "--into", type=click.Path(file_okay=False, path_type=Path), help="Write here, not in the package."
)
def record(names: tuple[str, ...], into: Path | None) -> int:
    """Record the ops on this GPU: only what is missing or has changed.

    Exits with 1 if the simulator disagrees with a recording.
    """
    from labkit import ops
    from labkit.ops import recorder

    disagreements = recorder.record([ops.get(name) for name in names or ops.names()], click.echo, into)
    click.echo("\n".join(disagreements) or "The simulator agrees with every recording.")
    return 1 if disagreements else 0


COMMANDS = (record,)
