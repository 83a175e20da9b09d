"""What labkit adds to IPython. This runs on `import labkit`, so everything else is imported on first use."""

import shlex
from collections.abc import Mapping
from typing import Any

from wrapcheck import LabkitError

PATCH_CHECKS = 8  # at most, for the fold of a report. `labkit check --diff` makes more.


def register(shell: Any) -> None:
    from IPython.core.magic import no_var_expand  # or IPython would evaluate {...} in the line

    shell.register_magic_function(no_var_expand(exercise), "cell")
    shell.register_magic_function(no_var_expand(check_kernel), "cell")
    shell.register_magic_function(needs_cells_above, "line")
    shell.display_formatter.formatters["text/html"].for_type_by_name(
        "wrapcheck.model.report", "Report", _report_html
    )


def exercise(line: str, cell: str) -> Any:
    """`%%exercise lerp/widen` grades the CUDA source in the rest of the cell by running it."""
    from IPython.core.error import UsageError

    try:
        from labkit.widgets.exercises import run_cell

        return run_cell(line.strip(), cell)
    except LabkitError as error:
        raise UsageError(str(error)) from None


def check_kernel(line: str, cell: str) -> Any:
    """`%%check_kernel LAUNCH [--vary n]` checks the CUDA source in the rest of the cell.

    LAUNCH names a variable that `labkit.check_kernel` would take as its launch, or a launch file. The other
    options are --kernel NAME, --size NAME=VALUE, --from N, --up-to N, -I FOLDER, -D MACRO, --backend, --arch,
    --strict, --allow-unproved, --require-proof, and --to VARIABLE, which keeps the report for `labkit.step`
    and `labkit.picture`.
    --reference TENSOR=FUNCTION names a variable that gives an output's right values; --reference VARIABLE,
    a dict of such functions. The report of an overflow has a fold with a patch, if one could be verified.
    """
    from IPython.core.error import UsageError
    from IPython.core.getipython import get_ipython

    from labkit.views.patch import with_patch
    from wrapcheck import check_kernel as check_source
    from wrapcheck import find_patch

    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""  # a Windows path has backslashes
    variables = getattr(get_ipython(), "user_ns", {})
    try:
        options = _parse_check(list(words))
        launch, keep = options.pop("launch"), options.pop("to")
        if launch.isidentifier() and launch not in variables:
            raise LabkitError(f"there is no variable called {launch}: run the cell that defines the launch")
        options["reference"] = _references(options["reference"], variables)
        # The blank line stands for the magic's own, so that line numbers are those of the cell.
        source, launch = "\n" + cell.rstrip() + "\n", variables.get(launch, launch)
        report = check_source(source, launch, size_map=True, **options)
        if report.verdict == "bug":
            patch = find_patch(source, launch, report=report, most_checks=PATCH_CHECKS, **options)
            report = with_patch(report, patch)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if keep:
        variables[keep] = report
    return report


def needs_cells_above(line: str) -> None:
    """Stops a lesson's folded cell if a variable is missing. A traceback would show the answer."""
    from IPython.core.error import UsageError
    from IPython.core.getipython import get_ipython

    if not set(line.split()) <= getattr(get_ipython(), "user_ns", {}).keys():
        raise UsageError(
            "This cell needs cells above it that have not been run. "
            "Choose Run, Run All Above Selected Cell, and then run it again."
        )


def _references(words: list[str], variables: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for word in words:
        tensor, _, name = word.rpartition("=")
        if name not in variables:
            raise LabkitError(f"there is no variable called {name}: run the cell that defines the reference")
        given = {tensor: variables[name]} if tensor else variables[name]
        if not isinstance(given, Mapping):
            raise LabkitError(f"{name} is not a dict: say which tensor it is for, as in --reference y={name}")
        if twice := found.keys() & given.keys():
            raise LabkitError(f"{min(twice)} is given two references")
        found |= given
    return found


def _parse_check(words: list[str]) -> dict[str, Any]:
    import click

    from labkit.options import check_options

    @click.command(add_help_option=False)
    @click.argument("launch")
    @check_options
    @click.option("--reference", multiple=True)
    @click.option("--to")
    def command(**options: Any) -> None: ...

    def in_full(word: str) -> str:  # `--up` for `--up-to`
        names = [
            flag[2:] for option in command.params for flag in option.opts if flag.startswith(f"--{word}")
        ]
        return names[0] if len(names) == 1 else word

    try:
        return command.make_context("%%check_kernel", words, token_normalize_func=in_full).params
    except click.ClickException as error:
        raise LabkitError(error.format_message()) from None


def _report_html(report: Any) -> str:
    from labkit import views
    from labkit.views.markup import page

    return page(views.html(report))
