"""Works out the constants of clang's syntax tree twice: as the compiler does, and exactly.

Where a constant is made in a way that is not followed here, the arithmetic on it is left open.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from wrapcheck.frontend.nodes import Node, Place, Type, children, descendants, integer_type, size_of, spelling
from wrapcheck.ir.facts import Folded

_MAX_DEPTH = 64  # of calls, and of constants that are defined by others
_SAME_VALUE = ("ParenExpr", "ConstantExpr", "SubstNonTypeTemplateParmExpr", "ExprWithCleanups")
_LITERALS = ("IntegerLiteral", "CharacterLiteral", "CXXBoolLiteralExpr")
_VARIABLES = ("VarDecl", "VarTemplateSpecializationDecl", "ParmVarDecl")
_GROWING = ("+", "-", "*", "<<", "+=", "-=", "*=", "<<=")
_MIXING = ("^", "|", "&", ">>", "%")


def _quotient(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return a / b
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_BINARY: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _quotient},
    **{"%": lambda a, b: a - _quotient(a, b) * b, "&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
    **{"&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b)},
}
_UNARY: dict[str, Callable[..., Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
}


@dataclass(frozen=True)
class _Constant:
    machine: Any  # an int or a float; None if it is not worked out
    exact: Any = None
    wrap: Folded | None = None  # where the two first parted
    certain: tuple[Folded, ...] = ()  # what counts whatever the result: signed overflow, and what is open
    computed: bool = False  # it comes of arithmetic, and is no literal pattern of bits
    mixed: bool = False  # its bits were mixed, as a hash's are

    @classmethod
    def of(cls, number: Any) -> "_Constant":
        return cls(number, number)

    @property
    def overflows(self) -> tuple[Folded, ...]:
        if self.wrap is None or self.exact == self.machine:
            return self.certain
        return (*self.certain, replace(self.wrap, question=self.wrap.question or self.mixed))


_UNKNOWN = _Constant(None)


class Folder:
    def __init__(
        self, nodes: Mapping[str, Node], place: Callable[[Node], Place], records: Mapping[str, int]
    ) -> None:
        self.nodes, self.place, self.records = nodes, place, records
        self.parameters: dict[str, _Constant] = {}  # of the constexpr function that is being evaluated
        self.depth = 0  # of the initialisers and the calls that are being evaluated
        self.known: dict[str, _Constant | None] = {}

    def overflows(self, function: Node) -> list[Folded]:
        """Those in the constants that a function uses, once for each line that uses it."""
        found: dict[tuple[Place, Place], Folded] = {}
        for folded, used in self.search(function, set()):
            if folded.file and used[0]:
                own = replace(folded, used=used, function=function["mangledName"])
                found.setdefault(((folded.file, folded.line), used), own)
        return list(found.values())

    def search(self, node: Node, seen: set[str], as_mask: bool = False) -> Iterator[tuple[Folded, Place]]:
        """`as_mask`: only the bits of this node count, so it does not matter if its sign has changed."""
        if node.get("kind") in ("StaticAssertDecl", "UnaryExprOrTypeTraitExpr"):
            return
        if node.get("kind") in _VARIABLES and self.variable(node):
            return  # it counts where it is used
        if constant := self.value(node):
            type_ = integer_type(node)
            bits = type_ and constant.wrap and constant.machine % (1 << type_.bits)
            is_mask = as_mask and bits == constant.exact
            yield from (
                (one, self.place(node)) for one in (constant.certain if is_mask else constant.overflows)
            )
            if constant.machine is not None:
                return
        variable = self.declaration(node)
        if variable.get("kind") in _VARIABLES and variable["id"] not in seen:  # an array or a struct, say
            inner = (
                found for child in children(variable) for found in self.search(child, seen | {variable["id"]})
            )
            yield from ((folded, self.place(node)) for folded, _ in inner)
        seen.add(node.get("id", ""))
        for child in children(node):
            yield from self.search(child, seen, node.get("opcode", "").rstrip("=") in ("&", "|", "^"))

    def declaration(self, node: Node) -> Node:
        named = node.get("referencedDecl", {}).get("id") or node.get("referencedMemberDecl", "")
        return self.nodes.get(named, {})

    def value(self, node: Node) -> _Constant | None:
        """None if it is no constant."""
        kind, inner = node.get("kind", ""), children(node)
        if kind in _LITERALS:
            return _Constant.of(int(node["value"]))
        if kind == "FloatingLiteral":
            return _Constant.of(float(node["value"]))
        if kind == "UnaryExprOrTypeTraitExpr":
            size = size_of(spelling(node, "argType") or spelling(inner[0]), self.records)
            return _Constant.of(size) if node.get("name") == "sizeof" else _UNKNOWN
        if kind in ("DeclRefExpr", "MemberExpr"):
            declared = self.declaration(node)
            named = self.parameters.get(declared.get("id", "")) or self.variable(declared)
            return named or (self.part_of(inner) if inner else None)
        if kind in _SAME_VALUE or node.get("castKind") in ("LValueToRValue", "NoOp"):
            return self.value(inner[-1]) if inner else None
        if kind in ("CallExpr", "CXXMemberCallExpr"):
            return self.call(node)
        if kind == "ConditionalOperator":
            return self.choice(*inner)
        if kind in ("BinaryOperator", "UnaryOperator"):
            return self.arithmetic(node)
        if "castKind" in node:
            return self.cast(node)
        if kind == "InitListExpr" and len(inner) == 1 and integer_type(node):
            return self.value(inner[0])
        is_aggregate = kind in ("InitListExpr", "CXXConstructExpr", "CXXTemporaryObjectExpr")
        return self.part_of(inner) if kind == "ArraySubscriptExpr" or (is_aggregate and self.depth) else None

    def part_of(self, parts: list[Node]) -> _Constant | None:
        """An aggregate of constants, or an element of one, is a constant that is not worked out."""
        values = self.values(parts)
        if values is None:
            return None
        return _Constant(None, certain=tuple(folded for value in values for folded in value.overflows))

    def values(self, nodes: list[Node]) -> list[_Constant] | None:
        values = []
        for node in nodes:
            if not (value := self.value(node)):
                return None
            values.append(value)
        return values

    def variable(self, declared: Node) -> _Constant | None:
        kind = declared.get("kind")
        is_const = kind in _VARIABLES[:2] and (
            declared.get("constexpr") or "const" in spelling(declared).split()
        )
        initialisers = [child for child in children(declared) if "valueCategory" in child]
        if kind == "EnumConstantDecl" and not initialisers:
            return _UNKNOWN
        if not ((is_const or kind == "EnumConstantDecl") and initialisers) or self.depth > _MAX_DEPTH:
            return None
        if declared["id"] not in self.known:
            self.known[declared["id"]] = None  # an initialiser may name its own variable
            self.known[declared["id"]] = self.within({}, initialisers[0])
        return self.known[declared["id"]]

    def within(self, parameters: dict[str, _Constant], node: Node) -> _Constant | None:
        outer, self.parameters, self.depth = self.parameters, parameters, self.depth + 1
        value = self.value(node)
        self.parameters, self.depth = outer, self.depth - 1
        return value

    def call(self, node: Node) -> _Constant | None:
        """The compiler evaluates a call only in a constant's initialiser. Any other call is run as code."""
        callee, *arguments = children(node)
        function = next(filter(None, map(self.declaration, descendants(callee))), {})
        values = self.values(arguments) if self.depth and function.get("constexpr") else None
        if values is None or self.depth > _MAX_DEPTH:
            return None
        names = [child["id"] for child in children(function) if child["kind"] == "ParmVarDecl"]
        body = [s for child in children(function) if child["kind"] == "CompoundStmt" for s in children(child)]
        is_simple = len(values) == len(names) and [statement["kind"] for statement in body] == ["ReturnStmt"]
        if is_simple and (result := self.within(dict(zip(names, values, strict=True)), children(body[0])[0])):
            return result
        given = (folded for value in values for folded in value.overflows)
        return _Constant(None, certain=(*given, *self.open_in(function, set())))

    def open_in(self, function: Node, seen: set[str]) -> Iterator[Folded]:
        """The arithmetic of a function that is not evaluated, and of those that it calls."""
        seen.add(function["id"])
        for node in descendants(function):
            yield from self.left_open(node)
            called = self.declaration(node)
            if "mangledName" in called and called["id"] not in seen:
                yield from self.open_in(called, seen)

    def left_open(self, node: Node) -> tuple[Folded, ...]:
        """The compiler itself refuses signed overflow in a constant, or warns of it."""
        type_, inner = integer_type(node), children(node)
        before = integer_type(inner[0]) if node.get("castKind") == "IntegralCast" else None
        narrows = type_ and before and type_.bits < before.bits
        if narrows or (type_ and type_.bits < 64 and not type_.signed and node.get("opcode") in _GROWING):
            file, line = self.place(node)
            return (Folded(file, line, (file, line), signed=False, evaluated=False),)
        return ()

    def choice(self, test: Node, yes: Node, no: Node) -> _Constant | None:
        decided = self.value(test)
        if decided is None or decided.machine is None:
            return decided and self.part_of([test, yes, no])
        chosen = self.value(yes if decided.machine else no)
        return chosen and replace(chosen, certain=decided.overflows + chosen.certain)

    def arithmetic(self, node: Node) -> _Constant | None:
        opcode, inner, type_ = node["opcode"], children(node), integer_type(node)
        function = (_UNARY if len(inner) == 1 else _BINARY).get(opcode)
        if function is None or (operands := self.values(inner)) is None:
            return None
        if any(operand.machine is None for operand in operands):
            earlier = (folded for operand in operands for folded in operand.overflows)
            return _Constant(None, certain=(*earlier, *self.left_open(node)))
        if opcode == "&" and type_ and any(one.wrap for one in operands):  # a mask that only rounds down
            operands = [
                one if one.wrap else replace(one, exact=Type(True, type_.bits).wrapped(one.exact))
                for one in operands
            ]
        if opcode not in ("+", "-", "*"):  # only those take a negative number that was converted as it was
            operands = [
                one if one.wrap or opcode == "&" else replace(one, exact=one.machine) for one in operands
            ]
        try:
            result, exact = (function(*(getattr(x, side) for x in operands)) for side in ("machine", "exact"))
        except (ArithmeticError, ValueError):
            return None
        certain = tuple(folded for operand in operands for folded in operand.certain)
        wrap = next((operand.wrap for operand in operands if operand.exact != operand.machine), None)
        machine = type_.wrapped(result) if type_ else result
        if opcode == "~" or (opcode == "-" and len(inner) == 1 and type_ and not type_.signed):
            exact = machine if wrap is None else exact  # `~0u` and `-1u` are patterns of bits
        elif type_ and machine != result:
            folded = self.folded(node, type_, result, signed=type_.signed and opcode != "<<")
            certain += (folded,) if folded.signed else ()
            wrap = wrap or folded
        computed = len(inner) == 2 and opcode in _GROWING
        mixed = opcode == "^" or any(one.mixed for one in operands) or bool(wrap and opcode in _MIXING[1:])
        return _Constant(machine, exact, wrap, certain, computed, mixed)

    def cast(self, node: Node) -> _Constant | None:
        source, type_ = children(node)[-1], integer_type(node)
        value, before = self.value(source), integer_type(source)
        if value is None or value.machine is None:
            return value and replace(value, certain=value.certain + self.left_open(node))
        if type_ is None:
            is_float = node["castKind"] in ("IntegralToFloating", "FloatingCast")
            return replace(
                _Constant.of(float(value.machine) if is_float else value.machine), certain=value.overflows
            )
        if node["castKind"].endswith("ToBoolean"):
            return replace(_Constant.of(int(bool(value.machine))), certain=value.overflows)
        number = int(value.machine) if abs(value.machine) < 2**128 else 0
        machine, exact = type_.wrapped(number), value.exact if value.wrap else number
        narrows = before is None or type_.bits < before.bits
        # A literal may be a pattern of bits, as in `(size_t)-1` and `int h = 0xdeadbeef`.
        if number < 0:
            is_pattern = not value.computed and number >= -(1 << type_.bits - 1)
        else:
            is_pattern = not (value.computed or narrows or self.depth)
        if machine != number and not value.wrap and is_pattern:
            exact = number if number < 0 else machine
        elif machine != number and not value.wrap:
            folded = self.folded(node, type_, number, kind="narrowing")
            value = replace(value, wrap=replace(folded, question=not narrows or type_.bits < 32))
        return replace(value, machine=machine, exact=exact)

    def folded(self, node: Node, type_: Type, exact: int, signed: bool = False, **more: Any) -> Folded:
        """A result that only changes its sign, as `1 << 31` and `0u - 1` do, may be intentional."""
        file, line = self.place(node)
        question = not signed and -(1 << type_.bits - 1) <= exact < 1 << type_.bits
        values: dict[str, Any] = {"exact": exact, "machine": type_.wrapped(exact), "bits": type_.bits}
        return Folded(file, line, (file, line), signed=signed, question=question, **values, **more)
