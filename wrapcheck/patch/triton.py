"""The edits of a Triton kernel: widen a `program_id` or a dtype, or cast an operand."""

import ast
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from wrapcheck.patch.edit import DependsOnWidth, Edit, Span
from wrapcheck.patch.triton_flow import ROLES, Flow, Modules, called

_INDICES = ("program_id", "num_programs", "arange")  # these give a tensor of int32


def edits_near(codes: Mapping[str, bytes], file: str, line: int) -> list[Edit]:
    """Those of the function that holds this line."""
    modules = Modules(codes)
    holders = (
        node
        for node in ast.walk(modules.trees[file])
        if isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0)
    )
    edits = []
    for function in list(holders)[-1:]:
        for make in _Editor(modules, file, codes[file], function).makers():
            with contextlib.suppress(DependsOnWidth, RecursionError):
                edits.append(make())
    return list(dict.fromkeys(edits))


class _Editor:
    def __init__(self, modules: Modules, file: str, code: bytes, function: ast.FunctionDef) -> None:
        self.modules, self.file = modules, file
        self.starts = [0, *(found.end() for found in re.finditer(b"\n", code))]
        self.nodes = sorted(
            (node for statement in function.body for node in ast.walk(statement) if hasattr(node, "lineno")),
            key=self._bytes,
        )
        annotated = (one for one in function.args.args if one.annotation)
        self.constants = {one.arg for one in annotated if "constexpr" in ast.unparse(one)}
        attributes = (node for node in self.nodes if isinstance(node, ast.Attribute))
        spellings = (ast.unparse(one.value) for one in attributes if one.attr in (*_INDICES, "load", "store"))
        self.tl = next(spellings, "tl")  # what the file calls triton.language

    def makers(self) -> Iterator[Callable[[], Edit]]:
        """The edits that libraries usually make come first."""
        for node in self.nodes:
            if isinstance(node, ast.Call) and called(node) in _INDICES[:2]:
                yield partial(self._cast, node)
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and node.attr in ("int32", "uint32"):
                yield partial(self._dtype, node)
        for node in self.nodes:
            if isinstance(node, ast.BinOp) and type(node.op) in ROLES:
                sides = [node.left] if isinstance(node.op, ast.LShift) else [node.left, node.right]
                able = [side for side in sides if not self._is_constant(side)]
                for side in [side for side in able if type(getattr(side, "op", None)) is not ast.Mult][:1]:
                    yield partial(self._cast, side)
        for node in self.nodes:
            if isinstance(node, ast.Assign) and self._is_updated(node):
                yield partial(self._cast, node.value)

    def _is_constant(self, node: ast.expr) -> bool:
        """A cast would make a tensor of it."""
        inner = list(ast.walk(node))
        names = {one.id for one in inner if isinstance(one, ast.Name)}
        return names <= self.constants and not any(isinstance(one, ast.Call) for one in inner)

    def _is_updated(self, assignment: ast.Assign) -> bool:
        """A variable keeps its type round a loop, so only its first value can widen it."""
        updated = {ast.unparse(node.target) for node in self.nodes if isinstance(node, ast.AugAssign)}
        return ast.unparse(assignment.targets[0]) in updated

    def _bytes(self, node: ast.AST) -> tuple[int, int]:
        first, last, start, stop = (
            getattr(node, name) for name in ("lineno", "end_lineno", "col_offset", "end_col_offset")
        )
        return self.starts[first - 1] + start, self.starts[last - 1] + stop

    def _around(self, node: ast.expr, before: str, after: str) -> tuple[Span, ...]:
        start, stop = self._bytes(node)
        return Span(self.file, start, start, before), Span(self.file, stop, stop, after)

    def _cast(self, node: ast.expr) -> Edit:
        """An argument has no method `to` when its value is 1, as Triton then makes it a constant."""
        flow = Flow(self.modules)
        flow.value(node)
        widens = frozenset(flow.widens)
        if isinstance(node, ast.Call) and called(node) in _INDICES:
            return Edit(self._around(node, "", f".to({self.tl}.int64)"), widens)
        spans = self._around(node, f"{self.tl}.cast(", f", {self.tl}.int64)")
        return Edit(spans, widens, probe=Edit(self._around(node, "((", ") | 0)")))

    def _dtype(self, dtype: ast.Attribute) -> Edit:
        around = self.modules.parents[dtype]
        call = self.modules.parents[around] if isinstance(around, ast.keyword) else around
        if not isinstance(call, ast.Call) or called(call) not in ("to", "cast", "zeros", "full"):
            raise DependsOnWidth
        if "bitcast" in ast.unparse(call) or call.args[2 if called(call) != "full" else 3 :]:
            raise DependsOnWidth
        flow = Flow(self.modules)
        flow.note(call, "target")
        flow.value(call)
        stop = self._bytes(dtype)[1]
        return Edit((Span(self.file, stop - 2, stop, "64"),), frozenset(flow.widens))
