"""The `labkit` command. Exit status: 0 clean, 1 bug, 2 bad input, 3 inconclusive."""

import io
import sys
import traceback

import click

from labkit.cli import bench, gpu, grow, kernels, project, workbook
from wrapcheck import LabkitError, printable

_INTERRUPTED, _BROKEN = 130, 70


@click.group(
    commands=[
        *kernels.COMMANDS,
        *grow.COMMANDS,
        *project.COMMANDS,
        *gpu.COMMANDS,
        *bench.COMMANDS,
        *workbook.COMMANDS,
    ],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="labkit")
def labkit() -> None:
    """Finds 32-bit index overflow in CUDA kernels, at full size, with or without a GPU.

    Exit status: 0 clean, 1 bug, 2 bad input, 3 inconclusive.
    """


def main(args: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # source text may not fit the console's encoding
    try:
        return int(labkit.main(args, "labkit", standalone_mode=False) or 0)
    except click.ClickException as error:
        said = io.StringIO()
        error.show(said)
        click.echo(printable(said.getvalue()), err=True, nl=False)
        return 2
    except LabkitError as error:
        click.echo(f"Error: {error}", err=True)
        return 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except Exception:  # Python's own status would be 1, which says that the kernel has a bug
        traceback.print_exc()
        return _BROKEN
