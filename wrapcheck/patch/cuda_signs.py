"""Tells whether a value means the same to a 32-bit integer and to the 64-bit one that takes its place.

An `int` reads an unsigned 0xFFFFFFFF as -1, and a `long long` does not. Other launches may have other data,
so only the forms that are listed here pass.
"""

import re
from collections.abc import Callable

from tree_sitter import Node

from wrapcheck.patch.cuda_tree import (
    BUILT_IN,
    NARROW,
    PARAMETERS,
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
_READERS = ("binary_expression", "subscript_argument_list", "cast_expression", "return_statement")
Seen = tuple[Node, ...]  # the variables whose values are being looked at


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


def may_be_negative(trees: Trees, node: Node) -> bool:
    """Whether it may be so once it is widened. An unsigned variable stays unsigned."""
    node = bare(node)
    is_unsigned_variable = node.type == "identifier" and trees.type_of(node) == "unsigned"
    return not (is_unsigned_variable or _is_count(trees, node) or _is_size(trees, node))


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


def _is_size(trees: Trees, node: Node, seen: Seen = ()) -> bool:
    """A count, a member, a parameter that is only read, or their product. We assume it is at least 0."""
    node = bare(node)
    if trees.type_of(node) not in (*NARROW, "wide"):
        return False
    if node.type == "field_expression" or _is_count(trees, node, seen):
        return True
    if node.type == "binary_expression" and operator(node) in ("*", "/"):
        return all(_is_size(trees, one, seen) for one in items(node))
    meanings = trees.meanings(node) if node.type == "identifier" else []
    return bool(meanings) and all(_only_holds(trees, one, _is_size, seen) for one in meanings)


def _is_count(trees: Trees, node: Node, seen: Seen = ()) -> bool:
    """Whether it is made of the launch's indices and small constants. Only an overflow sets its top bit.

    An index may be multiplied by a size, as in `blockIdx.x * cols`.
    """
    node = bare(node)
    if node.type == "number_literal":
        return 0 <= value < 2**31 if (value := number(node)) is not None else False
    if node.type == "field_expression":
        return text(part(node, "argument")) in BUILT_IN
    if node.type == "identifier":
        meanings = trees.meanings(node)
        is_local = bool(meanings) and all(one.declaration.type not in PARAMETERS for one in meanings)
        is_held = is_local and all(_only_holds(trees, one, _is_count, seen) for one in meanings)
        return is_held or _is_constant(trees, node)
    if node.type == "binary_expression":
        sign, left, right = operator(node), part(node, "left"), part(node, "right")
        counts = [one for one in (left, right) if _is_count(trees, one, seen)]
        if len(counts) == 2:
            return sign in ("+", "*", "/", "%", "<<", ">>", "&")
        if sign == "*" and counts and number(bare(counts[0])) is None:
            return _is_size(trees, right if counts == [left] else left, seen)
        return counts == [left] and sign in ("/", "%", ">>") and _is_size(trees, right, seen)
    if named := cast_type(node):
        operand = items(node)[-1]
        inner = items(operand) if operand.type == "argument_list" else [operand]
        inner = inner if trees.named_type(named) in ("int", "unsigned", "wide") else []
    else:
        inner = _choices(trees, node)
    return bool(inner) and all(_is_count(trees, one, seen) for one in inner)


def _only_holds(
    trees: Trees, variable: Declared, test: Callable[[Trees, Node, Seen], bool], seen: Seen
) -> bool:
    """Whether each value that it is given passes the test. It may also be stepped up by a size."""
    if variable.name in seen:
        return True
    if not variable.is_plain or trees.type_of(variable.name) not in ("int", "unsigned", "wide"):
        return False
    seen = (*seen, variable.name)
    value = variable.declarator.child_by_field_name("value")
    if not (test(trees, value, seen) if value else variable.declaration.type in PARAMETERS):
        return False
    if {"const", "constexpr"} & set(map(text, variable.declaration.children)):
        return True
    uses = (
        use for use in trees.names[text(variable.name)] if use.type == "identifier" and use != variable.name
    )
    own = (use for use in uses if trees.within(use, variable.scope) and variable in trees.meanings(use))
    return all(_is_read(trees, use) or _is_step(trees, use, seen) for use in own)


def _is_step(trees: Trees, use: Node, seen: Seen) -> bool:
    around = use.parent
    assert around
    return operator(around) == "++" or (
        operator(around) == "+=" and _is_size(trees, part(around, "right"), seen)
    )


def _is_read(trees: Trees, use: Node) -> bool:
    """A function or a macro that is given it may change it, unless that is a kernel, `min` or `max`."""
    around = use.parent
    assert around
    if around.type == "parenthesized_expression":
        return _is_read(trees, around)
    if around.type == "init_declarator":
        return part(around, "declarator").type == "identifier"
    if around.type == "assignment_expression":
        return use == part(around, "right")
    if around.type == "argument_list" and (call := around.parent):
        is_launch = any(one.type == "kernel_call_syntax" for one in call.children)
        return is_launch or bool(cast_type(call) or _choices(trees, call))
    return around.type in _READERS


def _is_declared_unsigned(trees: Trees, node: Node) -> bool:
    """For the widths whose `Type` tells no sign."""
    if named := cast_type(node):
        return bool(_UNSIGNED.fullmatch(text(named)))
    while node.type in ("subscript_expression", "pointer_expression", "field_expression"):
        node = bare(part(node, "field" if node.type == "field_expression" else "argument"))
    types = [text(part(one.declaration, "type")) for one in trees.meanings(node)]
    return bool(types) and all(_UNSIGNED.fullmatch(one) for one in types)
