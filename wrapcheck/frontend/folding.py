"""Works out the integer constants of clang's syntax tree twice: as the compiler does, and exactly."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from wrapcheck.ir.facts import Folded

Node = dict[str, Any]
Place = tuple[str, int]
_BITS = {"bool": 8, "char": 8, "short": 16, "int": 32, "long": 32 if sys.platform == "win32" else 64}
_BITS |= {"long long": 64}
_FLOAT_BYTES = {"float": 4, "double": 8, "__half": 2, "__nv_bfloat16": 2}
_MAX_DEPTH = 64  # of calls and of constants that are defined by others
_SAME_VALUE = (
    "ParenExpr",
    "ConstantExpr",
    "SubstNonTypeTemplateParmExpr",
    "ExprWithCleanups",
    "InitListExpr",
)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_BINARY: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _quotient},
    **{"%": lambda a, b: a - _quotient(a, b) * b, "&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
    **{"&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b)},
}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
}


class Type(NamedTuple):
    signed: bool
    bits: int

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}"

    def wrapped(self, number: int) -> int:
        low = -(1 << self.bits - 1) if self.signed else 0
        return (number - low) % (1 << self.bits) + low

    def has_room(self, number: int) -> bool:
        """Whether this type or its counterpart of the other signedness can hold the number."""
        return -(1 << self.bits - 1) <= number < 1 << self.bits


@dataclass(frozen=True)
class _Constant:
    machine: int
    overflows: tuple[Folded, ...] = ()
    # A result that only changed its sign, as `1 << 31` and `0u - 1` do. It counts once it is widened.
    sign_change: Folded | None = None


def children(node: Node) -> list[Node]:
    return [child for child in node.get("inner", ()) if child]


def integer_type(node: Node, key: str = "type") -> Type | None:
    spelled = node.get(key, {})
    words = spelled.get("desugaredQualType", spelled.get("qualType", "")).split()
    name = " ".join(word for word in words if word not in ("const", "volatile", "signed", "unsigned"))
    return Type("unsigned" not in words, _BITS[name]) if name in _BITS else None


class Folder:
    def __init__(self, nodes: Mapping[str, Node], place: Callable[[Node], Place]) -> None:
        self.nodes, self.place = nodes, place
        self.parameters: dict[str, _Constant] = {}  # of the constexpr function that is being evaluated
        self.variables: list[str] = []  # those whose initialisers are being evaluated
        self.known: dict[str, _Constant | None] = {}

    def overflows(self, function: Node) -> list[Folded]:
        """Those in the constants that a function uses, each with the line of its first use."""
        found: dict[tuple[str, int], Folded] = {}
        for folded, used in self.search(function, set()):
            if folded.file and used[0]:
                found.setdefault(
                    (folded.file, folded.line), replace(folded, used=used, function=function["mangledName"])
                )
        return list(found.values())

    def search(self, node: Node, seen: set[str]) -> Iterator[tuple[Folded, Place]]:
        if node.get("kind") in ("StaticAssertDecl", "UnaryExprOrTypeTraitExpr"):
            return
        if constant := self.value(node):
            yield from ((folded, self.place(node)) for folded in constant.overflows)
            return
        variable = self.declaration(node)
        if variable.get("kind") == "VarDecl" and variable["id"] not in seen:  # an array or a struct, say
            seen.add(variable["id"])
            yield from ((folded, self.place(node)) for folded, _ in self.search(variable, seen))
        if node.get("kind") == "VarDecl":
            seen.add(node["id"])
            if node.get("constexpr") and (constant := self.variable(node)):
                yield from ((folded, self.place(node)) for folded in constant.overflows)
        for child in children(node):
            yield from self.search(child, seen)

    def declaration(self, node: Node) -> Node:
        return self.nodes.get(
            node.get("referencedDecl", {}).get("id") or node.get("referencedMemberDecl", ""), {}
        )

    def value(self, node: Node) -> _Constant | None:
        """None if it is no integer constant, or is made in a way that is not followed here."""
        kind, type_, inner = node.get("kind", ""), integer_type(node), children(node)
        if kind in ("DeclRefExpr", "MemberExpr"):
            declared = self.declaration(node)
            return self.parameters.get(declared.get("id", "")) or self.variable(declared)
        if kind in _SAME_VALUE or node.get("castKind") in ("LValueToRValue", "NoOp"):
            whole = len(inner) == 1 or (inner and kind != "InitListExpr")
            return self.value(inner[-1]) if whole else None
        if type_ is None:
            return None
        if kind in ("IntegerLiteral", "CharacterLiteral", "CXXBoolLiteralExpr"):
            return _Constant(int(node["value"]))
        if kind == "UnaryExprOrTypeTraitExpr":
            return self.size(node)
        if kind == "CallExpr":
            return self.call(node)
        if kind == "ConditionalOperator":
            choice = self.value(inner[0])
            chosen = choice and self.value(inner[1 if choice.machine else 2])
            return choice and chosen and replace(chosen, overflows=choice.overflows + chosen.overflows)
        if kind in ("BinaryOperator", "UnaryOperator"):
            return self.arithmetic(node, type_)
        if node.get("castKind") in ("IntegralCast", "IntegralToBoolean"):
            return self.cast(node, type_)
        return None

    def variable(self, declared: Node) -> _Constant | None:
        constant = declared.get("kind") == "EnumConstantDecl" or (
            declared.get("kind") == "VarDecl" and "const" in declared["type"]["qualType"].split()
        )
        initialisers = [child for child in children(declared) if "valueCategory" in child]
        if not (constant and initialisers) or len(self.variables) > _MAX_DEPTH:
            return None
        if declared["id"] not in self.known:
            self.known[declared["id"]] = None  # an initialiser may name its own variable
            self.variables.append(declared["id"])
            self.known[declared["id"]] = self.value(initialisers[0])
            self.variables.pop()
        return self.known[declared["id"]]

    def size(self, node: Node) -> _Constant | None:
        type_ = integer_type(node, "argType")
        spelled = node.get("argType", {})
        size = _FLOAT_BYTES.get(spelled.get("desugaredQualType", spelled.get("qualType")))
        if type_:
            size = type_.bits // 8
        return _Constant(size) if size and node.get("name") == "sizeof" else None

    def call(self, node: Node) -> _Constant | None:
        """The compiler evaluates a call only in a constant's initialiser. Any other call is run as code."""
        callee, *arguments = children(node)
        function = self.declaration(children(callee)[0]) if children(callee) else {}
        if not (self.variables and function.get("constexpr")) or len(self.variables) > _MAX_DEPTH:
            return None
        values = [value for value in map(self.value, arguments) if value]
        names = [child["id"] for child in children(function) if child["kind"] == "ParmVarDecl"]
        body = [s for child in children(function) if child["kind"] == "CompoundStmt" for s in children(child)]
        if len(values) == len(arguments) == len(names) and [s["kind"] for s in body] == ["ReturnStmt"]:
            outer, self.parameters = self.parameters, dict(zip(names, values, strict=True))
            self.variables.append(function["id"])
            result = self.value(children(body[0])[0])
            self.variables.pop()
            self.parameters = outer
            return result
        return None

    def arithmetic(self, node: Node, type_: Type) -> _Constant | None:
        opcode, inner = node["opcode"], children(node)
        function: Callable[..., int] | None = (_UNARY if len(inner) == 1 else _BINARY).get(opcode)
        operands = []
        for child in inner:
            if not (function and (operand := self.value(child))):
                return None
            operands.append(operand)
        assert function
        try:
            exact = int(function(*(operand.machine for operand in operands)))
        except (ZeroDivisionError, ValueError):
            return None
        machine = type_.wrapped(exact)
        overflows = tuple(folded for operand in operands for folded in operand.overflows)
        if opcode == "&":  # an explicit mask
            overflows = tuple(folded for folded in overflows if folded.signed)
        elif opcode in ("^", "|", ">>", "%"):
            overflows = tuple(replace(folded, question=not folded.signed) for folded in overflows)
        sign_change = next((operand.sign_change for operand in operands if operand.sign_change), None)
        if machine == exact or opcode == "~":
            return _Constant(machine, overflows, sign_change if opcode in ("+", "-", "*") else None)
        signed = type_.signed and opcode != "<<"
        folded = self.folded(node, type_, exact, signed=signed)
        if type_.has_room(exact) and not signed:
            return _Constant(machine, overflows, replace(folded, question=exact < 0))
        return _Constant(machine, overflows or (folded,))

    def cast(self, node: Node, type_: Type) -> _Constant | None:
        (source,) = children(node)
        value, before = self.value(source), integer_type(source)
        if value is None:
            return None
        if node["castKind"] == "IntegralToBoolean":
            return _Constant(int(bool(value.machine)), value.overflows)
        machine, bits = type_.wrapped(value.machine), before.bits if before else type_.bits
        if type_.bits > bits and value.sign_change:
            return _Constant(machine, value.overflows or (value.sign_change,))
        is_cut = machine != value.machine and (value.machine > 0 or not type_.has_room(value.machine))
        if type_.bits < bits and is_cut:
            folded = self.folded(node, type_, value.machine, kind="narrowing", question=type_.bits < 32)
            return _Constant(machine, value.overflows or (folded,))
        return _Constant(machine, value.overflows)

    def folded(self, node: Node, type_: Type, exact: int, signed: bool = False, **more: Any) -> Folded:
        file, line = self.place(node)
        values: dict[str, Any] = {"exact": exact, "machine": type_.wrapped(exact), "bits": type_.bits}
        return Folded(file, line, (file, line), signed=signed, **values, **more)
