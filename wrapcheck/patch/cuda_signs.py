"""Tells whether a value means the same to a 32-bit integer and to the 64-bit one that takes its place.

An `int` reads an unsigned 0xFFFFFFFF as -1, and a `long long` does not. Other launches may have other data,
so only the forms that are listed here pass.
"""

import re

from tree_sitter import Node

from wrapcheck.patch.cuda_tree import (
    BUILT_IN,
    NARROW,
    Declared,
    Trees,
    Type,
    bare,
    cast_type,
    items,
    last_name,
    number,
    operator,
    part,
    text,
)

_UNSIGNED = re.compile(r"(\w*::)*(unsigned\b.*|uint\w*|size_t|bool)")
_READERS = ("binary_expression", "subscript_argument_list")


def keeps_meaning(trees: Trees, value: Node, target: Type) -> bool:
    """`target` is the type that `value` is converted to, before it is widened."""
    node = bare(value)
    if _is_count(trees, node):
        return True
    type_ = trees.type_of(node)
    if target == "int" and type_ in ("int", "small", "wide", "other"):
        return True
    if node.type == "binary_expression":
        sign, left, right = operator(node), part(node, "left"), part(node, "right")
        if sign == "*" and any(_is_stride(trees, *pair) for pair in ((left, right), (right, left))):
            return True
        if sign in ("+", "*") or (sign == "-" and target == "int"):  # `Flow.keep_sign` makes these signed
            return all(keeps_meaning(trees, side, target) for side in (left, right))
        if sign in ("/", "%", "<<", ">>") and target == "int":
            return all(_is_signed(trees, side) for side in (left, right))
        return target == type_ == "unsigned" and sign != "-"
    if choices := _choices(trees, node):
        if target == "int":  # one unsigned choice makes the others unsigned too
            return all(_is_signed(trees, one) for one in choices)
        return all(keeps_meaning(trees, one, target) for one in choices)
    if target == "unsigned":
        return type_ in ("unsigned", "other") or _is_declared_unsigned(trees, node)
    return target == "int" and _is_signed(trees, node)


def _is_signed(trees: Trees, node: Node) -> bool:
    node = bare(node)
    if trees.type_of(node) in ("int", "small") or _is_constant(trees, node):
        return True
    inner = items(node) if node.type == "binary_expression" else _choices(trees, node)
    return bool(inner) and all(_is_signed(trees, one) for one in inner)


def _is_constant(trees: Trees, node: Node) -> bool:
    """Whether it names an `int` that is not negative, and has no declaration."""
    bodies = [text(macro.child_by_field_name("value")) for macro in trees.macros[text(node)]]
    is_number = bool(bodies) and all(re.fullmatch(r"[\s(]*\d{1,9}[\s)]*(/[/*].*)?", one) for one in bodies)
    return is_number or text(node) == "warpSize"


def _choices(trees: Trees, node: Node) -> list[Node]:
    """The values of which `?:`, `min` or `max` gives one."""
    if node.type == "conditional_expression":
        return items(node)[1:]
    name = last_name(part(node, "function")) if node.type == "call_expression" else ""
    is_built_in = name in ("min", "max") and not (trees.functions[name] or trees.macros[name])
    return items(part(node, "arguments")) if is_built_in else []


def _is_stride(trees: Trees, count: Node, factor: Node) -> bool:
    """As in `blockIdx.x * cols`, where a variable scales an index of the launch."""
    is_variable = bare(factor).type in ("identifier", "field_expression")
    is_integer = trees.type_of(factor) in (*NARROW, "wide")
    return is_variable and is_integer and trees.type_of(count) != "int" and _is_count(trees, count)


def _is_count(trees: Trees, node: Node) -> bool:
    """Whether it is made of the launch's indices and small constants. Only an overflow sets its top bit."""
    node = bare(node)
    if node.type == "number_literal":
        return 0 <= value < 2**31 if (value := number(node)) is not None else False
    if node.type == "field_expression":
        return text(part(node, "argument")) in BUILT_IN
    if node.type == "identifier":
        meanings = trees.meanings(node)
        is_held = bool(meanings) and all(_holds_a_count(trees, one) for one in meanings)
        return is_held or _is_constant(trees, node)
    if node.type == "binary_expression":
        left, right = part(node, "left"), part(node, "right")
        if operator(node) in ("/", "%", ">>") and trees.type_of(left) == "unsigned":
            return _is_count(trees, left)
        is_known = operator(node) in ("+", "*", "/", "%", "<<", ">>", "&")
        return is_known and _is_count(trees, left) and _is_count(trees, right)
    if named := cast_type(node):
        operand = items(node)[-1]
        inner = items(operand) if operand.type == "argument_list" else [operand]
        inner = inner if trees.named_type(named) in ("int", "unsigned", "wide") else []
    else:
        inner = _choices(trees, node)
    return bool(inner) and all(_is_count(trees, one) for one in inner)


def _holds_a_count(trees: Trees, variable: Declared) -> bool:
    """Whether it starts as one, and is then only read."""
    value = variable.declarator.child_by_field_name("value")
    if not (value and variable.is_plain and trees.type_of(variable.name) in ("int", "unsigned", "wide")):
        return False
    uses = (use for use in trees.names[text(variable.name)] if trees.within(use, variable.scope))
    is_fixed = {"const", "constexpr"} & set(map(text, variable.declaration.children)) or all(
        _is_read(use) for use in uses if use != variable.name
    )
    return bool(is_fixed) and _is_count(trees, value)


def _is_read(use: Node) -> bool:
    around = use.parent
    if around and around.type == "init_declarator":
        return part(around, "declarator").type == "identifier"
    return bool(around and around.type in _READERS)


def _is_declared_unsigned(trees: Trees, node: Node) -> bool:
    """For the widths whose `Type` tells no sign."""
    if named := cast_type(node):
        return bool(_UNSIGNED.fullmatch(text(named)))
    while node.type in ("subscript_expression", "pointer_expression", "field_expression"):
        node = bare(part(node, "field" if node.type == "field_expression" else "argument"))
    types = [text(part(one.declaration, "type")) for one in trees.meanings(node)]
    return bool(types) and all(_UNSIGNED.fullmatch(one) for one in types)
