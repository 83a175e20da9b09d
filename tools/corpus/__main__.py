"""`make corpus`."""

import click

from tools.corpus import page
from tools.corpus.library import libraries
from tools.corpus.run import chosen, run
from wrapcheck import LabkitError


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--again", is_flag=True, help="Also check the entries whose results are current.")
@click.option("--page", "only_page", is_flag=True, help="Only write the tables of results in the docs.")
def main(patterns: tuple[str, ...], again: bool, only_page: bool) -> None:
    """Checks the corpus, or the PATTERNS of it, such as `liger` or `liger/group_norm*`."""
    every = libraries()
    for pattern in patterns:
        if not any(chosen(library, [pattern]) for library in every):
            raise click.UsageError(f"the corpus has no {pattern}")
    try:
        for library in () if only_page else every:
            for entry, result in run(library, chosen(library, patterns), again):
                verdicts = ", ".join(one["verdict"] for one in result["runs"])
                click.echo(f"{library.name}/{entry.name}: {verdicts}")
    except LabkitError as error:
        raise click.ClickException(str(error)) from None
    for path in page.PAGES:
        path.write_text(page.updated(path), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
