"""Refreshes, solves, exports and links the lessons: `python -m tools.notebooks --help`."""

import hashlib
import json
import os
import re
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from labkit import workbook
from labkit.views import curtain, frames
from labkit.views.markup import page
from tools import ROOT, cells

LINKS_START, LINKS_END = "<!-- links:start -->", "<!-- links:end -->"
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
WIDGET = "application/vnd.jupyter.widget-view+json"
# nbconvert gives an output's <pre> the font of the prose round it.
PAGE_STYLE = ".jp-OutputArea-output pre{font-family:var(--jp-code-font-family)}" + curtain.STYLE
_NEED_A_KERNEL = {"setup", "live"}  # the tags of the cells that a static page leaves out
_STATIC_NOTE = (
    "*This is a static copy. Its steppers, sliders and presets show results that were worked out in advance. "
    "To change the code, to type a size, or to have an answer graded, you need the notebook.*"
)
_UNCHECKED = re.compile(r"nbval.skip|skip-execution|raises.exception", re.IGNORECASE)
_MACHINE_PATH = re.compile(
    r"(?<![\w.<>/~])/(home|root|Users|work|tmp|opt|mnt|srv)/[\w.-]+|\b[A-Z]:\\\\\w\w|site-packages"
)

# Where Colab's CuPy is built for CUDA 12, wheels of that release stand in for our CUDA 13 dependencies.
SETUP = """\
# @title Set-up for Google Colab. Anywhere else this cell does nothing.
import importlib.metadata
import importlib.util
import sys

if "google.colab" in sys.modules and not importlib.util.find_spec("labkit"):
{source}
    if any(importlib.metadata.distributions(name="cupy-cuda12x")):
        needs = [
{needs}
        ]
        needs = " ".join(f'"{{need}}"' for need in needs)
        %pip install -q {{needs}}
        %pip install -q --no-deps "{{source}}"
    else:
        %pip install -q "{{source}}"
    importlib.invalidate_caches()"""
UPLOADED_WHEEL = """\
    from pathlib import Path

    source = max(Path().glob("labkit-*-any.whl"), default=None)
    if source is None:
        raise SystemExit("Upload the labkit wheel (.whl) in the Files pane, then run this cell again.")"""


def project() -> dict[str, Any]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def repository() -> str:
    return str(project()["tool"]["labkit"]["repository"]).rstrip("/")


def setup_source(url: str) -> str:
    settings = project()
    unmarked = (need.partition(";")[0] for need in settings["project"]["dependencies"])
    needs = [need for need in unmarked if not re.match("cuda-|nvidia-", need)]
    needs += settings["tool"]["labkit"]["cuda12"]
    listed = "\n".join(f"            {json.dumps(need)}," for need in needs)
    source = f"    source = {json.dumps(f'git+{url}')}" if url else UPLOADED_WHEEL
    return SETUP.format(source=source, needs=listed)


def put_setup_cell(notebook: Any) -> None:
    """Makes the set-up cell the first code cell, folded away in JupyterLab and Colab."""
    cell = nbformat.v4.new_code_cell(setup_source(repository()), id="setup", execution_count=1)
    cell.metadata = {"cellView": "form", "jupyter": {"source_hidden": True}, "tags": ["setup"]}
    rest = [old for old in notebook.cells if "setup" not in old.metadata.get("tags", ())]
    first = next((i for i, old in enumerate(rest) if old.cell_type == "code"), len(rest))
    notebook.cells = [*rest[:first], cell, *rest[first:]]


def execute(notebook: Any, folder: Path, **environment: str) -> None:
    """Runs every cell in `folder`, with no GPU visible."""
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR"],
        resources={"metadata": {"path": str(folder)}},
    )
    client.execute(env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"} | environment)


def problems(notebook: Any, following: str | None) -> list[str]:
    """What would let nbval pass without comparing, or strand a reader. `following` is the next lesson."""
    found = []
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    setups = [cell for cell in code if "setup" in cell.metadata.get("tags", ())]
    if not code or setups != code[:1] or setups[0].source != setup_source(repository()):
        found.append("the first code cell is not the one current set-up cell")
    if [cell.execution_count for cell in code] != list(range(1, len(code) + 1)):
        found.append("the execution counts are not 1, 2, 3, ...: a cell is empty or was not run in order")
    if not outputs or any(_lacks_output(cell) for cell in code):
        found.append("a cell that shows something has no stored output")
    if any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs):
        found.append("an error or a warning is stored")
    if any(_UNCHECKED.search(f"{cell.source} {cell.metadata.get('tags')}") for cell in code):
        found.append("a cell is skipped by nbval, or allowed to raise")
    if path := _MACHINE_PATH.search(re.sub(r'"image/png": ".*"', "", nbformat.writes(notebook))):
        found.append(f"it holds a path of one machine: {path[0]}")
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    if following and not re.search(rf"\]\((\./)?{re.escape(following)}[#)]", prose):
        found.append(f"it has no link to {following}")
    return found + cells.problems(notebook)


def _lacks_output(cell: Any) -> bool:
    """nbval reports any other missing output, unless the cell is one whose output it ignores."""
    ignored = "nbval-ignore-output" in cell.metadata.get("tags", ())
    return not cell.outputs and bool(
        re.search(r"^(print\(|display\(|%%exercise)", cell.source, re.M) or ignored
    )


def settle(notebook: Any) -> None:
    """Drops whatever would differ between two runs or two machines."""
    notebook.metadata = METADATA
    notebook.nbformat_minor = 5
    seen: Counter[str] = Counter()
    for cell in notebook.cells:
        if cell.get("id") != "setup":
            seen[cell.source] += 1
            cell.id = hashlib.sha256(f"{seen[cell.source]}{cell.source}".encode()).hexdigest()[:8]
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET, None)
            for holder in (output, output.get("data", {})):
                for key in holder:
                    if key.startswith("text"):
                        holder[key] = _without_paths(holder[key])


def _without_paths(text: str) -> str:
    for folder, name in ((Path(sys.prefix), "<environment>"), (ROOT, "."), (Path.home(), "~")):
        text = re.sub(rf"(?<![\w<]){re.escape(str(folder))}(?![\w-])", name, text)
    return text


def parse(content: bytes) -> Any:
    return nbformat.reads(content.decode(), as_version=4)


def write(notebook: Any, path: Path) -> None:
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


def launch_links(url: str, first: str) -> str:
    """Markdown for the README. Binder opens the cleared copy that binder/postBuild makes."""
    if not url:
        return ""
    github = re.fullmatch(r"https://github\.com/([^/]+/[^/]+?)(?:\.git)?", url)
    spec = f"gh/{github[1]}" if github else f"git/{quote(url, safe='')}"
    links = [f"[Open in Binder](https://mybinder.org/v2/{spec}/HEAD?labpath=workbook%2F{first})"]
    if github:  # Colab opens notebooks from no other host
        colab = f"https://colab.research.google.com/github/{github[1]}/blob/main/notebooks/{first}"
        links.append(f"[Open in Colab]({colab})")
    return " · ".join(links) + "\n"


@click.group()
def main() -> None:
    """Maintains the lessons in notebooks/."""


@main.command()
@click.argument("notebooks", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def refresh(notebooks: tuple[Path, ...]) -> None:
    """Run NOTEBOOKS (default: all) and store their outputs. One that fails is left as it was."""
    failed = []
    for path in notebooks or workbook.lessons():
        notebook = parse(path.read_bytes())
        put_setup_cell(notebook)
        for cell, source in cells.guarded(notebook):
            cell.source = source
        try:
            execute(notebook, path.parent)
        except CellExecutionError as error:
            click.echo(f"{path.name}: {error}", err=True)
            failed.append(path.name)
            continue
        settle(notebook)
        write(notebook, path)
        click.echo(f"refreshed {path.name}")
    if failed:
        raise click.ClickException(f"not refreshed: {', '.join(failed)}")


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def solved(folder: Path) -> None:
    """Write the instructor's copy, with every exercise solved, to FOLDER. It replaces an older one."""
    _export(folder, {path: workbook.fresh_copy(path, solved=True) for path in workbook.files()})


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def html(folder: Path) -> None:
    """Write the lessons to FOLDER as static pages."""
    pages = {path: path.read_bytes() for path in workbook.files() if path.suffix != ".ipynb"}
    pages |= {path.with_suffix(".html"): _page(path) for path in workbook.lessons()}
    first = workbook.lessons()[0]
    pages[first.with_name("index.html")] = pages[first.with_suffix(".html")]
    _export(folder, pages)


def _page(path: Path) -> bytes:
    """The lesson is run again, so that each widget can work out all that its controls can show."""
    from nbconvert import HTMLExporter

    notebook = parse(path.read_bytes())
    notebook.cells = [
        cell for cell in notebook.cells if _NEED_A_KERNEL.isdisjoint(cell.metadata.get("tags", ()))
    ]
    execute(notebook, path.parent, LABKIT_STATIC_PAGE="1")
    settle(notebook)
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(_STATIC_NOTE))
    for cell in notebook.cells:
        if cells.is_folded(cell):
            cell.metadata["transient"] = {"remove_source": True}
        if any(
            output.get("data", {}).get("text/plain") == "<prediction>" for output in cell.get("outputs", ())
        ):
            gate = page(curtain.gate("Make your prediction, and then open this to read on"))
            cell.outputs.append(nbformat.v4.new_output("display_data", {"text/html": gate}))
    text, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": path.stem}})
    text = text.replace("</head>", f"<style>{PAGE_STYLE}</style><script>{frames.SCRIPT}</script></head>", 1)
    return re.sub(r'(href="[^":#]+)\.ipynb(?=["#])', r"\1.html", text).encode()


def _export(folder: Path, contents: dict[Path, bytes]) -> None:
    if folder.resolve().is_relative_to(workbook.source_folder().resolve()):
        raise click.ClickException(f"{folder} holds the originals of the lessons: choose another folder")
    for path, content in contents.items():
        target = folder / path.relative_to(workbook.source_folder())
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    click.echo(f"wrote {len(contents)} files to {folder}")


@main.command()
def links() -> None:
    """Write the repository's URL from pyproject.toml into the README's links and the set-up cells."""
    readme = ROOT / "README.md"
    before, start, rest = readme.read_text(encoding="utf-8").partition(LINKS_START)
    _, end, after = rest.partition(LINKS_END)
    if not end:
        raise click.ClickException(f"README.md needs the lines {LINKS_START} and {LINKS_END}")
    text = launch_links(repository(), workbook.lessons()[0].name)
    readme.write_text(f"{before}{start}\n{text}{end}{after}", encoding="utf-8", newline="\n")
    for path in workbook.lessons():
        notebook = parse(path.read_bytes())
        put_setup_cell(notebook)
        write(notebook, path)


if __name__ == "__main__":
    main()
