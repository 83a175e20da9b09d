"""Reads clang's syntax tree for the types that integers are given, and for the constants that are used."""

import bisect
import json
import re
from collections.abc import Container, Iterator, Mapping
from functools import cache
from pathlib import PurePath
from typing import Any

from wrapcheck.frontend.folding import Folder
from wrapcheck.frontend.nodes import Node, Place, bare, children, descendants, integer_type
from wrapcheck.ir.facts import Folded, SourceFacts

_LAYOUT = re.compile(
    r"^\*\*\* Dumping AST Record Layout\n *0 \| (.*?)(?: \(empty\))?\n(?:.*\n)*?.*\[sizeof=(\d+).*\n.*\]\n",
    re.M,
)
_OVERFLOW = re.compile(r"^([^<\n].*)\((\d+)\): warning: .*-Winteger-overflow", re.MULTILINE)
_INDENT = re.compile(r"\n {8,}")
_LINE = re.compile(rb'#line (\d+)(?: "((?:\\.|[^"\\])*)")?')


def facts_of(
    output: str, log: str, files: Mapping[str, str], symbols: Container[str] | None = None
) -> SourceFacts:
    """`output` has the layouts of structs and then the tree as JSON, and `log` has clang's warnings.

    `files` has the text of each file that was written for clang. `symbols` names the functions that
    matter, if not all do.
    """
    last_file = ""
    nodes: dict[str, Node] = {}

    def complete(part: dict[str, Any]) -> dict[str, Any]:
        """A location names its file only if that differs from the one before it."""
        nonlocal last_file
        if "offset" in part and "tokLen" in part:
            last_file = part.setdefault("file", last_file)
        elif "range" in part and "id" in part:
            nodes[part["id"]] = part
            if part["kind"] == "LambdaExpr":  # its body is listed twice: in its class, and last
                del part["inner"][-1]
        return part

    @cache
    def lines(file: str) -> tuple[list[int], list[Place]]:
        return _lines(files.get(PurePath(file).name, ""))

    def place(node: Node, end: str = "begin") -> Place:
        location = node.get("range", {}).get(end, {})
        spelled, location = location.get("spellingLoc", {}), location.get("expansionLoc", location)
        if spelled.get("file") == location.get("file") and spelled.get("offset", 0) > location.get(
            "offset", 0
        ):
            location = spelled  # a macro's argument keeps its own line, as it does in the PTX
        starts, places = lines(location.get("file", ""))
        return places[bisect.bisect_right(starts, location.get("offset", 0)) - 1]

    output = _INDENT.sub("\n", output)  # which is most of a deep tree
    json.loads(_LAYOUT.sub("", output), object_hook=complete)
    records = {bare(name): int(size) for name, size in _LAYOUT.findall(output)}
    facts, folder = SourceFacts(), Folder(nodes, place, records)
    for function in (node for node in nodes.values() if "mangledName" in node and "Var" not in node["kind"]):
        if symbols is not None and function["mangledName"] not in symbols:
            continue
        facts.folded += folder.overflows(function)
        for node in descendants(function):
            for action in _actions(node, folder):
                (file, first), (_, last) = place(node), place(node, "end")
                facts.types |= {(file, line, action) for line in range(first, last + 1) if file}
    known = {(folded.file, folded.line) for folded in facts.folded if folded.signed}
    warned = dict.fromkeys((file, int(line)) for file, line in _OVERFLOW.findall(log))
    facts.folded += [Folded(*where, where) for where in warned if where not in known]
    return facts


def _actions(node: Node, folder: Folder) -> Iterator[str]:
    """What a node does to an integer, in the words of `SourceFacts.types`."""
    type_, inner = integer_type(node), children(node)
    if type_ is None or not inner:
        return
    before = integer_type(inner[0])
    if node.get("castKind") == "IntegralCast" and before and before.bits > type_.bits:
        yield f"narrow {type_}"
    compound = node["kind"] == "CompoundAssignOperator"
    if not (compound or node.get("opcode") in ("=", "++", "--")):
        return
    if compound:
        yield f"narrow {type_}"
    target = folder.declaration(inner[0])
    if target.get("isBitfield") and (width := folder.value(children(target)[0])):
        yield f"field {width.machine}"
    elif inner[0]["kind"] != "DeclRefExpr" or "mangledName" in target:  # a local variable has its own type
        yield f"store {type_}"


def _lines(text: str) -> tuple[list[int], list[Place]]:
    """Where each line starts, in bytes, and what `#line` calls it. The file is "" outside the user's code."""
    starts, places = [0], []
    file, number = "", 1
    for line in text.encode(errors="replace").split(b"\n"):
        places.append((file, number))
        starts.append(starts[-1] + len(line) + 1)
        number += 1
        if directive := _LINE.match(line):
            number = int(directive[1])
            if directive[2]:
                name = re.sub(rb"\\(.)", rb"\1", directive[2]).decode(errors="replace")
                file = "" if name.startswith("<") else name
    return starts[:-1], places
