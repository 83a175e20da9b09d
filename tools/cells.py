"""What a lesson's cells take from each other, and what would give an answer away."""

import ast
import symtable
from collections import Counter
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from labkit.views.curtain import EXPLANATION

GUARD = "%needs_cells_above"


def is_folded(cell: Any) -> bool:
    return bool(cell.metadata.get("jupyter", {}).get("source_hidden"))


def _code(notebook: Any) -> list[Any]:
    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [cell for cell in code if "setup" not in cell.metadata.get("tags", ())]


def _names(cell: Any) -> tuple[set[str], set[str]]:
    """The variables that a cell sets, and those that it reads but does not set."""
    source = TransformerManager().transform_cell(cell.source)
    # As a generator, a comprehension has a scope of its own in every version of Python.
    tree = _Generators().visit(ast.parse(source))
    top = symtable.symtable(ast.unparse(tree), "cell", "exec")
    own = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    tables, read = [top], set()
    for table in tables:
        tables += table.get_children()
        read |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return own, read - own


class _Generators(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        node = self.generic_visit(node)
        if isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators)
        if isinstance(node, ast.ListComp | ast.SetComp):
            return ast.GeneratorExp(node.elt, node.generators)
        return node


def guarded(notebook: Any) -> list[tuple[Any, str]]:
    """Each cell with a title, and its source with a second line that names what it needs from above."""
    known: set[str] = set()
    found = []
    for cell in _code(notebook):
        own, read = _names(cell)
        if cell.source.startswith("# @title"):
            title, *rest = (line for line in cell.source.split("\n") if not line.startswith(GUARD))
            guard = [" ".join([GUARD, *sorted(read & known)])] if read & known else []
            found.append((cell, "\n".join([title, *guard, *rest])))
        known |= own
    return found


def problems(notebook: Any) -> list[str]:
    """What would spoil a prediction, or go wrong when cells are run out of order."""
    found = []
    names = [_names(cell) for cell in _code(notebook)]
    setters = Counter(name for own, _ in names for name in own)
    if reused := sorted({name for _, read in names for name in read if setters[name] > 1}):
        found.append(f"more than one cell sets what another reads: {', '.join(reused)}")
    if any(cell.source != source for cell, source in guarded(notebook)):
        found.append(f"a folded cell's {GUARD} line is out of date")
    asked = settled = False
    for above, cell in zip(notebook.cells, notebook.cells[1:], strict=False):
        start = cell.source[:40]
        if cell.cell_type == "markdown":
            folded = cell.source.startswith(f'<details class="{EXPLANATION}">')
            if folded and not above.get("outputs"):
                found.append(f"no output stands above this explanation, so it will not open: {start}")
            if settled and not folded and not cell.source.startswith("#"):
                found.append(f"the prose under an answer is not folded: {start}")
            settled = False
            continue
        asks, settles = "labkit.predict(" in cell.source, ".reveal(" in cell.source
        if (asks or settles) and not is_folded(cell):
            found.append(f"a cell that holds an answer is not folded: {start}")
        asked, settled = (asked or asks) and not settles, settled or (asked and settles)
    return found
