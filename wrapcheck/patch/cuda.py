"""The edits of CUDA source: cast an operand, or widen a cast, a declaration, a parameter or a result."""

import ast
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from tree_sitter import Node

from wrapcheck.patch.cuda_flow import ROLES, Flow, is_ring
from wrapcheck.patch.cuda_tree import (
    NARROW,
    PARAMETERS,
    Trees,
    ancestors,
    cast_type,
    declared_by,
    items,
    last_name,
    operator,
    part,
    text,
    walk,
)
from wrapcheck.patch.edit import DependsOnWidth, Edit, Span

_ASKS_ABOUT_A_KERNEL = re.compile(r"cuda(Func|Occupancy)\w+")
# An array of -1 elements does not compile, and only a 32-bit unsigned type turns -1 into 2^32 - 1.
_NOT_UNSIGNED = "(void)sizeof(char[1.0 * decltype(+({}))(-1) == 4294967295.0 ? -1 : 1])"


def in_strings(python: bytes, line: int) -> bytes:
    """A Python file with all but the string on this line blanked, so that its lines and offsets stay."""
    blank, starts = re.sub(rb"[^\n]", b" ", python), [0, *(n.end() for n in re.finditer(b"\n", python))]
    for node in ast.walk(ast.parse(python.decode())):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if (is_text or isinstance(node, ast.JoinedStr)) and isinstance(node, ast.expr):
            last, end = node.end_lineno or 0, node.end_col_offset or 0
            string = python[(start := starts[node.lineno - 1] + node.col_offset) : starts[last - 1] + end]
            inside = re.fullmatch(rb"(?s)\w*('''|\"\"\"|'|\")(.*)\1", string)
            if inside and node.lineno <= line <= last:
                return blank[: start + inside.start(2)] + inside[2] + blank[start + inside.end(2) :]
    return blank


def edits_near(codes: Mapping[str, bytes], file: str, line: int) -> list[Edit]:
    """Those of the function that holds this line, and of the parameters of the functions that it calls."""
    trees = Trees(codes)
    editor = _Editor(trees, b"int64_t" in codes[file])
    holders = (
        node
        for node in walk(trees.roots[file])
        if node.type == "function_definition" and node.start_point.row < line <= node.end_point.row + 1
    )
    function, edits = next(holders, None), list[Edit]()
    for make in editor.makers(function) if function else ():
        with contextlib.suppress(DependsOnWidth, RecursionError):
            edits.append(make())
    return list(dict.fromkeys(edits))


class _Editor:
    def __init__(self, trees: Trees, has_int64: bool) -> None:
        self.trees = trees
        self.signed, self.unsigned = ("long long", "unsigned long long")
        if has_int64:
            self.signed, self.unsigned = ("int64_t", "uint64_t")

    def makers(self, function: Node) -> Iterator[Callable[[], Edit]]:
        """The most local edits come first."""
        nodes = list(walk(part(function, "body")))
        for node in nodes:
            if (named := cast_type(node)) and self._has_32_bits(named):
                yield partial(self._cast_type, node, named)
        for node in nodes:
            if node.type == "binary_expression" and (operand := self._operand(node)):
                yield partial(self._cast, operand)
        for node in nodes:
            if node.type == "declaration" and self._has_32_bits(part(node, "type")):
                yield partial(self._declaration, node)
        heads = (node for node in walk(function) if node.type == "function_declarator")
        own = last_name(part(next(heads, function), "declarator"))
        called = (last_name(part(node, "function")) for node in nodes if node.type == "call_expression")
        for name in dict.fromkeys([own, *called]):
            for declarator in self.trees.functions[name][:1]:
                for position in range(len(items(part(declarator, "parameters")))):
                    yield partial(self._parameter, name, position)
        yield partial(self._result, own)

    def _has_32_bits(self, named: Node) -> bool:
        return self.trees.named_type(named) in ("int", "unsigned")

    def _operand(self, node: Node) -> Node | None:
        """Which to cast. It must be known to be an integer, because the cast would cut a float."""
        sides = [part(node, "left"), part(node, "right")]
        if operator(node) not in ROLES or self.trees.type_of(node) in ("wide", "other"):
            return None
        if ROLES[operator(node)] == "sum" and any(is_ring(side) for side in sides):
            return None  # a cast within that side widens this too
        sides = sides[:1] if operator(node) == "<<" else sides
        able = [s for s in sides if s.type != "binary_expression" and self.trees.type_of(s) in NARROW]
        return min(able, key=lambda side: side.type == "number_literal", default=None)

    def _prefix(self, node: Node, wide: str) -> tuple[Span, ...]:
        file, (start, stop) = self.trees.file_of(node), node.byte_range
        if node.type in ("binary_expression", "conditional_expression"):
            return Span(file, start, start, f"({wide})("), Span(file, stop, stop, ")")
        return (Span(file, start, start, f"({wide})"),)

    def _retyped(self, named: Node) -> Span:
        """It keeps its signedness."""
        named = part(named, "type") if named.type == "type_descriptor" else named
        wide = self.unsigned if self.trees.named_type(named) == "unsigned" else self.signed
        if re.fullmatch(r"(\w*::)*u?int32_t", text(named)):
            wide = text(named).replace("int32_t", "int64_t")
        return Span(self.trees.file_of(named), *named.byte_range, wide)

    def _edit(self, spans: tuple[Span, ...], flow: Flow, variable: str = "", caution: str = "") -> Edit:
        wide = spans[0].text.strip("()")
        beside = (node for node in flow.beside if self.trees.type_of(node) in NARROW)
        needs = tuple(Edit(self._prefix(node, wide)) for node in beside)
        spans += tuple(span for node in flow.signed for span in self._prefix(node, self.signed))
        probe = tuple(span for node in flow.untyped for span in self._asserted(node))
        return Edit(spans, frozenset(flow.widens), variable, caution, needs, Edit(probe) if probe else None)

    def _asserted(self, node: Node) -> tuple[Span, ...]:
        file, (start, stop) = self.trees.file_of(node), node.byte_range
        assertion = _NOT_UNSIGNED.format(" ".join(text(node).split()))
        return Span(file, start, start, f"({assertion}, "), Span(file, stop, stop, ")")

    def _cast(self, operand: Node) -> Edit:
        flow = Flow(self.trees)
        flow.keep_sign(operand)
        flow.value(operand)
        return self._edit(self._prefix(operand, self.signed), flow)

    def _cast_type(self, cast: Node, named: Node) -> Edit:
        flow, span = Flow(self.trees), self._retyped(named)
        flow.note(cast, "target")
        flow.receives(self.trees.named_type(named), items(cast)[-1])
        flow.value(cast)
        if named == cast.child_by_field_name("function") and " " in span.text:
            span = span._replace(text=f"({span.text})")  # `long long(x)` is not C++
        return self._edit((span,), flow)

    def _declaration(self, declaration: Node) -> Edit:
        flow, variables = Flow(self.trees), list(declared_by(declaration))
        is_shared = {"__shared__", "extern", "static"} & set(map(text, declaration.children))
        if is_shared or len(variables) != len(declaration.children_by_field_name("declarator")):
            raise DependsOnWidth
        for variable in variables:
            flow.variable(variable)
        return self._edit((self._retyped(part(declaration, "type")),), flow, text(variables[0].name))

    def _signatures(self, name: str) -> tuple[Node, list[Node], list[Node]]:
        """The one definition of a function, its declarators with those of its prototypes, and its calls."""
        declarators, calls = self.trees.functions[name], []
        owners = [next(n for n in ancestors(d) if not n.type.endswith("declarator")) for d in declarators]
        definitions = [owner for owner in owners if owner.type == "function_definition"]
        if len(definitions) != 1 or len({len(items(part(d, "parameters"))) for d in declarators}) != 1:
            raise DependsOnWidth
        for use in self.trees.names[name]:
            wrappers = ("template_function", "qualified_identifier", "field_expression")
            around = next(node for node in ancestors(use) if node.type not in wrappers)
            taker = around.parent.child_by_field_name("function") if around.parent else None
            if around.type == "call_expression":
                calls.append(around)
            elif around not in declarators and not _ASKS_ABOUT_A_KERNEL.fullmatch(text(taker)):
                raise DependsOnWidth  # its address is taken, as for `cudaLaunchKernel`, which checks no types
        return definitions[0], declarators, calls

    def _parameter(self, name: str, position: int) -> Edit:
        definition, declarators, calls = self._signatures(name)
        parameters = [items(part(declarator, "parameters"))[position] for declarator in declarators]
        if not all(one.type in PARAMETERS and self._has_32_bits(part(one, "type")) for one in parameters):
            raise DependsOnWidth
        flow = Flow(self.trees)
        variable = next((v for one in parameters for v in declared_by(one) if v.scope == definition), None)
        if variable is None:
            raise DependsOnWidth
        flow.variable(variable)
        target = self.trees.named_type(part(variable.declaration, "type"))
        for default in filter(None, (one.child_by_field_name("default_value") for one in parameters)):
            flow.receives(target, default)
        for call in calls:
            flow.note(call, "target")
            for argument in items(part(call, "arguments"))[position : position + 1]:
                flow.receives(target, argument)
        spans = tuple(self._retyped(part(one, "type")) for one in parameters)
        caution = f"The parameter `{text(variable.name)}` of `{name}` now has 64 bits. {_callers(definition)}"
        return self._edit(spans, flow, text(variable.name), caution)

    def _result(self, name: str) -> Edit:
        definition, declarators, calls = self._signatures(name)
        types = [one.parent.child_by_field_name("type") if one.parent else None for one in declarators]
        if not all(named and self._has_32_bits(named) for named in types):
            raise DependsOnWidth
        flow = Flow(self.trees)
        for node in walk(definition):
            if node.type == "return_statement":
                flow.note(node, "target")
                for value in items(node):
                    flow.receives(self.trees.named_type(types[0]), value)
        for call in calls:
            flow.value(call)
        spans = tuple(self._retyped(named) for named in types if named)
        return self._edit(spans, flow, caution=f"`{name}` now returns 64 bits. {_callers(definition)}")


def _callers(definition: Node) -> str:
    if "__global__" in map(text, definition.children):
        return (
            "Change each declaration and each caller that was not checked. CuPy and `cudaLaunchKernel` do "
            "not convert arguments, so a caller that still passes 32 bits, such as `np.int32`, gives the "
            "kernel a wrong value and no error."
        )
    return "Change each declaration and each caller in the files that were not checked."
