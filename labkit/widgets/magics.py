"""What labkit adds to IPython. This runs on `import labkit`, so everything else is imported on first use."""

from typing import Any

from labkit.errors import LabkitError


def register(shell: Any) -> None:
    shell.register_magic_function(exercise, "cell")
    shell.display_formatter.formatters["text/html"].for_type_by_name("labkit.report", "Report", _report_html)


def exercise(line: str, cell: str) -> Any:
    """`%%exercise lerp/widen` grades the CUDA source in the rest of the cell by running it."""
    from IPython.core.error import UsageError

    try:
        from labkit.widgets.exercises import run_cell

        return run_cell(line.strip(), cell)
    except LabkitError as error:
        raise UsageError(str(error)) from None


def _report_html(report: Any) -> str:
    from labkit import views
    from labkit.views.markup import page

    return page(views.html(report))
