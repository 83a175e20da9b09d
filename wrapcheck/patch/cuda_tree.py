"""Parses CUDA source as it is written, and tells the types of its integers as far as declarations show."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

Type = Literal["int", "unsigned", "small", "wide", "other"] | None  # "other" is no integer; None is not known
NARROW = ("int", "unsigned", "small")
BUILT_IN = ("threadIdx", "blockIdx", "blockDim", "gridDim")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")
_DECLARATIONS = ("declaration", "field_declaration", "for_range_loop", *PARAMETERS)
_SCOPES = (
    *("compound_statement", "for_statement", "for_range_loop", "if_statement", "while_statement"),
    *("function_definition", "lambda_expression", "template_declaration", "translation_unit"),
)
_SPELLINGS: dict[str, Type] = {
    r"(signed )?int|signed|int32_t": "int",
    r"unsigned( int)?|uint|uint32_t": "unsigned",
    r"((un)?signed )?(char|short( int)?)|u?int(8|16)_t|bool": "small",
    r"((un)?signed )?long( long)?( int)?|u?int64_t|s?size_t|ptrdiff_t|u?intptr_t": "wide",
    r"float|double|(__)?half|(__)?nv_bfloat16": "other",
}
_MAX_DEPTH = 40  # of names that stand for other names


@dataclass(frozen=True)
class Declared:
    """A variable, a parameter or a member."""

    declaration: Node
    declarator: Node
    name: Node
    stars: int  # of pointers and arrays

    @property
    def is_plain(self) -> bool:
        """Whether it is neither a pointer, an array nor a reference."""
        return self.name in (self.declarator, self.declarator.child_by_field_name("declarator")) and (
            self.declarator.type in ("identifier", "init_declarator")
        )

    @property
    def scope(self) -> Node:
        """That of a prototype's parameter is the prototype."""
        around = (self.declaration, *ancestors(self.declaration))
        scopes = (*_SCOPES, *_DECLARATIONS[:2]) if self.declaration.type in PARAMETERS else _SCOPES
        return next((node for node in around if node.type in scopes), around[-1])


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def part(node: Node, name: str) -> Node:
    """A part that the grammar requires. Where the source does not parse, it is whatever comes last."""
    return node.child_by_field_name(name) or [node, *node.children][-1]


def operator(node: Node) -> str:
    return text(node.child_by_field_name("operator"))


def items(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def walk(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def bare(node: Node) -> Node:
    """Without parentheses."""
    return bare(items(node)[0]) if node.type == "parenthesized_expression" and items(node) else node


def last_name(node: Node) -> str:
    """`min` of `std::min<int>`."""
    inner = node.child_by_field_name("name") or node.child_by_field_name("field")
    return last_name(inner) if inner else text(node)


def cast_type(node: Node) -> Node | None:
    """The type that `(T)x`, `static_cast<T>(x)` or `int(x)` names."""
    if node.type == "cast_expression":
        return part(node, "type")
    function = node.child_by_field_name("function") if node.type == "call_expression" else None
    if function and function.type == "template_function" and last_name(function) == "static_cast":
        return next(iter(items(part(function, "arguments"))), None)
    return function if function and _spelled(text(function)) else None


def number(node: Node) -> int | None:
    """The value of an integer literal."""
    found = re.fullmatch(r"(-?)(0x[\da-f]+|0b[01]+|\d+)[ul]*", text(node).lower().replace("'", ""))
    if node.type != "number_literal" or not found:
        return None
    base = {"0x": 16, "0b": 2}.get(found[2][:2], 8 if re.fullmatch("0[0-7]+", found[2]) else 10)
    return int(found[1] + found[2], base)


def declared_by(declaration: Node) -> Iterator[Declared]:
    for declarator in declaration.children_by_field_name("declarator"):
        name, stars = declarator, 0
        while name.type.endswith("_declarator") and name.type != "function_declarator" and items(name):
            stars += name.type in ("pointer_declarator", "array_declarator")
            name = name.child_by_field_name("declarator") or items(name)[-1]
        if name.type in ("identifier", "field_identifier"):
            yield Declared(declaration, declarator, name, stars)


def _spelled(spelling: str) -> Type:
    spelling = " ".join(spelling.rpartition("::")[2].split())
    return next((found for pattern, found in _SPELLINGS.items() if re.fullmatch(pattern, spelling)), None)


def _agreed(types: list[Type]) -> Type:
    return types[0] if len(set(types)) == 1 else None


def _common(left: Type, right: Type) -> Type:
    """That of arithmetic on both."""
    order: tuple[Type, ...] = ("other", None, "wide", "unsigned")
    return next((one for one in order if one in (left, right)), "int")


class Trees:
    """The files of one check. Macros are not expanded, and a name is looked up in all of them."""

    def __init__(self, codes: Mapping[str, bytes]) -> None:
        parser = Parser(Language(tree_sitter_cuda.language()))
        self.roots = {name: parser.parse(code).root_node for name, code in codes.items()}
        self.variables: dict[str, list[Declared]] = defaultdict(list)
        self.functions: dict[str, list[Node]] = defaultdict(list)  # the declarators, of prototypes too
        self.aliases: dict[str, list[Node]] = defaultdict(list)  # the `typedef` or `using`
        self.macros: dict[str, list[Node]] = defaultdict(list)
        self.names: dict[str, list[Node]] = defaultdict(list)  # everywhere that each is written
        self._references: set[str] = set()  # the names that a `typedef` gives to a reference
        for root in self.roots.values():
            for node in walk(root):
                self._note(node)

    def _note(self, node: Node) -> None:
        if node.type in _DECLARATIONS:
            for variable in declared_by(node):
                self.variables[text(variable.name)].append(variable)
        elif node.type == "function_declarator":
            self.functions[last_name(part(node, "declarator"))].append(node)
        elif node.type == "type_definition":
            self.aliases[text(part(node, "declarator"))].append(node)
            for declarator in node.children_by_field_name("declarator"):
                if declarator.type == "reference_declarator":
                    self._references.add(text(items(declarator)[-1]))
        elif node.type in ("alias_declaration", "optional_type_parameter_declaration"):
            self.aliases[text(node.child_by_field_name("name"))].append(node)
        elif node.type == "type_parameter_declaration":
            self.aliases[text(node.children[-1])].append(node)
        elif node.type in ("preproc_def", "preproc_function_def"):
            self.macros[text(part(node, "name"))].append(node)
        elif node.type in ("identifier", "type_identifier", "field_identifier"):
            self.names[text(node)].append(node)

    @cached_property
    def overloads_by_width(self) -> bool:
        """Whether an operator or a constructor takes an integer by reference, or in two widths."""
        for name, declarators in self.functions.items():
            typed = (one.parent and one.parent.child_by_field_name("type") for one in declarators)
            if name.startswith("operator") or not any(typed):
                parameters = [one for each in declarators for one in items(part(each, "parameters"))]
                types = {self.named_type(one.child_by_field_name("type")) for one in parameters}
                if "wide" in types and types.intersection(NARROW):
                    return True
                variables = (variable for one in parameters for variable in declared_by(one))
                bound = (part(one.declaration, "type") for one in variables if self.is_reference(one))
                if any(self.named_type(named) in (*NARROW, "wide") for named in bound):
                    return True
        return False

    def is_reference(self, variable: Declared) -> bool:
        declarators = (node for node in walk(variable.declarator) if node.type == "reference_declarator")
        is_written = any(node in ancestors(variable.name) for node in declarators)
        return is_written or self.may_name_a_reference(part(variable.declaration, "type"))

    def may_name_a_reference(self, named: Node, depth: int = 0) -> bool:
        if depth > _MAX_DEPTH or re.search(r"&|\bdecltype\b", text(named)):
            return True
        for name in re.findall(r"\w+", text(named)):
            meant = (alias.child_by_field_name("type") for alias in self.aliases[name])
            if name in self._references or any(t and self.may_name_a_reference(t, depth + 1) for t in meant):
                return True
            if any("&" in text(macro) for macro in self.macros[name]):
                return True
        return False

    def file_of(self, node: Node) -> str:
        root = [node, *ancestors(node)][-1]
        return next(name for name, other in self.roots.items() if other == root)

    def within(self, node: Node, scope: Node) -> bool:
        return scope.start_byte <= node.start_byte < scope.end_byte and scope in ancestors(node)

    def meanings(self, name: Node) -> list[Declared]:
        """The declarations that a name may refer to. There are several under `#if`."""
        every = self.variables[text(name)]
        if name.type == "field_identifier":
            return [one for one in every if one.declaration.type == "field_declaration"]
        local = [
            one
            for one in every
            if one.scope.parent and one.name.start_byte <= name.start_byte and self.within(name, one.scope)
        ]
        innermost = max((one.scope.start_byte for one in local), default=None)
        return [one for one in local if one.scope.start_byte == innermost] or [
            one for one in every if not one.scope.parent or one.declaration.type == "field_declaration"
        ]

    def named_type(self, node: Node | None, depth: int = 0) -> Type:
        if node is None or depth > _MAX_DEPTH:
            return None
        if node.type == "type_descriptor":
            is_pointer = node.child_by_field_name("declarator")
            return "other" if is_pointer else self.named_type(node.child_by_field_name("type"), depth)
        if aliases := self.aliases[text(node)]:
            return _agreed([self.named_type(one.child_by_field_name("type"), depth + 1) for one in aliases])
        return _spelled(text(node))

    def type_of(self, node: Node, stars: int = 0, depth: int = 0) -> Type:
        """That of an expression, or of what `stars` subscripts of it give."""
        node = bare(node)

        def of(name: str, more: int = 0) -> Type:
            return self.type_of(part(node, name), stars + more, depth + 1)

        if depth > _MAX_DEPTH:
            return None
        if node.type == "subscript_expression":
            return of("argument", 1)
        if node.type == "pointer_expression":
            return of("argument", 1) if operator(node) == "*" else None
        if node.type == "field_expression":
            return "unsigned" if text(part(node, "argument")) in BUILT_IN else of("field")
        if node.type in ("identifier", "field_identifier"):
            return _agreed([self._declared_type(one, stars, depth + 1) for one in self.meanings(node)])
        if stars:
            return None
        if node.type == "number_literal":
            return _literal_type(node)
        if node.type == "sizeof_expression":
            return "wide"
        if named := cast_type(node):
            return self.named_type(named)
        if node.type in ("unary_expression", "update_expression"):
            return _common(of("argument"), "int")
        if node.type == "assignment_expression":
            return _common(of("left"), "int" if operator(node) == "=" else of("right"))
        if node.type == "conditional_expression":
            return _common(of("consequence"), of("alternative"))
        if node.type == "binary_expression":
            if operator(node) in (*COMPARISONS, "&&", "||"):
                return "small"
            return _common(of("left"), "int" if operator(node) in ("<<", ">>") else of("right"))
        if node.type == "call_expression":
            owners = (declarator.parent for declarator in self.functions[last_name(part(node, "function"))])
            return _agreed([self.named_type(owner and owner.child_by_field_name("type")) for owner in owners])
        return None

    def _declared_type(self, variable: Declared, stars: int, depth: int) -> Type:
        named, value = part(variable.declaration, "type"), variable.declarator.child_by_field_name("value")
        if text(named) == "auto":
            return self.type_of(value, stars, depth) if value and variable.is_plain else None
        if variable.stars > stars:
            return "other"
        return self.named_type(named) if variable.stars == stars else None


def _literal_type(node: Node) -> Type:
    value, spelling = number(node), text(node).lower()
    if value is None:
        return "other"
    may_be_unsigned = "u" in spelling or spelling.startswith("0")
    if "l" in spelling or value >= (2**32 if may_be_unsigned else 2**31):
        return "wide"
    return "unsigned" if "u" in spelling or value >= 2**31 else "int"
