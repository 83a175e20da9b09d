"""Reads clang's syntax tree for the types of stored integers, and for the constants that are used."""

import bisect
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePath
from typing import Any

from wrapcheck.frontend.folding import Folder, Node, Place, children, integer_type
from wrapcheck.ir.facts import SourceFacts

_LINE = re.compile(rb'#line (\d+)(?: "((?:\\.|[^"\\])*)")?')


def facts_of(dump: str, files: Mapping[str, str]) -> SourceFacts:
    """`dump` is the tree as JSON, and `files` has the text of each file that was written for clang."""
    last_file = ""
    nodes: dict[str, Node] = {}

    def complete(part: dict[str, Any]) -> dict[str, Any]:
        """A location names its file only if that differs from the one before it."""
        nonlocal last_file
        if "offset" in part and "tokLen" in part:
            last_file = part.setdefault("file", last_file)
        elif "range" in part and "id" in part:
            nodes[part["id"]] = part
        return part

    @cache
    def lines(file: str) -> tuple[list[int], list[Place]]:
        return _lines(files.get(PurePath(file).name, ""))

    def place(node: Node, end: str = "begin") -> Place:
        location = node.get("range", {}).get(end, {})
        location = location.get("expansionLoc", location)
        starts, places = lines(location.get("file", ""))
        return places[bisect.bisect_right(starts, location.get("offset", 0)) - 1]

    json.loads(dump, object_hook=complete)
    facts, folder = SourceFacts(), Folder(nodes, place)
    for function in (node for node in nodes.values() if "mangledName" in node and node["kind"] != "VarDecl"):
        facts.folded += folder.overflows(function)
        for assignment in _assignments(function):
            (file, first), (_, last) = place(assignment), place(assignment, "end")
            if file and (type_ := integer_type(assignment)):
                facts.stores |= {(file, line, str(type_)) for line in range(first, last + 1)}
    return facts


def _assignments(node: Node) -> Iterator[Node]:
    """Those to an element, to a member or through a pointer."""
    assigns = node.get("kind") == "CompoundAssignOperator" or node.get("opcode") in ("=", "++", "--")
    if assigns and node["inner"][0]["kind"] != "DeclRefExpr":
        yield node
    for child in children(node):
        yield from _assignments(child)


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
