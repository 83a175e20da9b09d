"""The command that times kernels."""

import click

from labkit.cli.output import json_option, print_json, progress


@click.command()
@click.argument("part", default="all", type=click.Choice(["all", "widths", "tuned"]))
@click.option("--elements", metavar="N", help="The larger size, in place of 2,281,701,379: for a small GPU.")
@click.option(
    "--backend", default="gpu", type=click.Choice(["gpu", "recorded"]), help="Measure, or show a stored run."
)
@json_option
def bench(part: str, elements: str | None, backend: str, as_json: bool) -> int:
    """Time index widths and the tuned kernels, beside a device copy and PyTorch.

    Exits with 1 if a result is wrong. A missed target is only reported.
    """
    from labkit.bench import ELEMENTS, benchmark

    size = ELEMENTS if elements is None else elements
    result = benchmark(part, backend=backend, elements=size, progress=progress)
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(repr(result))
    return int(any(row.outcome == "wrong" for row in result.rows))


COMMANDS = (bench,)
