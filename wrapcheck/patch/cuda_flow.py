"""Follows a widened value through CUDA source. A use that is not known to be harmless ends the edit."""

import re

from tree_sitter import Node

from wrapcheck.patch.cuda_signs import keeps_meaning, may_be_negative
from wrapcheck.patch.cuda_tree import (
    BUILT_IN,
    COMPARISONS,
    NARROW,
    Declared,
    Trees,
    Type,
    ancestors,
    bare,
    cast_type,
    declared_by,
    items,
    last_name,
    number,
    operator,
    part,
    text,
    walk,
)
from wrapcheck.patch.edit import DependsOnWidth, Operation, Role

ROLES: dict[str, Role] = {"*": "product", "<<": "product", "+": "sum", "-": "sum"}
# These take a value as it is, or convert it to a type of their own, which the checker then sees.
_ENDS = (
    *("kernel_call_syntax", "lambda_capture_specifier", "array_declarator", "template_argument_list"),
    *("condition_clause", "expression_statement", "for_statement", "do_statement", "case_statement"),
)
_ARITHMETIC = ("binary_expression", "unary_expression", "parenthesized_expression")
_FUNCTIONS = ("function_definition", "lambda_expression")
_HOLDERS = ("parenthesized_expression", "conditional_expression", "argument_list", "initializer_list")
_TESTS = (*COMPARISONS, "&&", "||")
_CONVERTS = re.compile(r"dim3|assert|cudaMem\w+|__ll2\w+|(sqrt|rsqrt|exp|log|pow|sin|cos|fmin|fmax|fma)f")
_KEEPS = re.compile(r"min|max|__shfl\w*")  # overloads that give back one of their arguments
# An operation on bits, a question about a type, or a call.
_NOT_PLAIN = re.compile(
    r"[~^#%]|(?<!&)&(?!&)|(?<!\|)\|(?!\|)|<<|>>|::|<\s*\w+\s*>|sizeof|alignof"
    r"|\b(?!(for|if|while|return|min|max)\b)\w+\s*\("
)
_ANY_NAME = r"\w+"
_MACRO_PARTS = ("parameters", "value")
_ALL_ONES = re.compile(r"UINT(32)?_MAX|~|numeric_limits<\s*u")


def is_ring(node: Node) -> bool:
    """Whether it is arithmetic whose low bits are right even after an operand has wrapped."""
    return node.type == "binary_expression" and operator(node) in ("+", "-", "*")


class Flow:
    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self.widens: set[Operation] = set()
        self.beside: list[Node] = []  # the other arguments of `min` and `max`, which must match in type
        self.signed: list[Node] = []  # operands that the edit must also cast
        self.untyped: list[Node] = []  # values that must not be `unsigned`, which only the compiler can tell
        self._seen: set[Node] = set()

    def note(self, node: Node, role: Role) -> None:
        lines = range(node.start_point.row + 1, node.end_point.row + 2)
        operation = Operation(self.trees.file_of(node), lines, node.byte_range, role)
        if role in ("product", "sum"):
            whole = node
            while whole.parent and whole.parent.type in _ARITHMETIC and operator(whole.parent) not in _TESTS:
                whole = whole.parent
            is_index = bool(whole.parent and whole.parent.type == "subscript_argument_list")
            is_signed = self.trees.type_of(node) == "int"  # its overflow is always a bug
            operation = operation._replace(
                expression=text(whole), may_be_intentional=not (is_index or is_signed)
            )
        self.widens.add(operation)

    def variable(self, variable: Declared) -> None:
        name, value = text(variable.name), variable.declarator.child_by_field_name("value")
        if not self._is_copy(variable) or variable.scope.parent is None:
            raise DependsOnWidth
        macros = self._macros_with(name)
        for macro in macros:
            for use in self.trees.names[text(part(macro, "name"))]:
                if self.trees.within(use, variable.scope):
                    is_call = use.parent and use.parent.type == "call_expression"
                    call = use.parent if is_call and use.parent else use
                    self._generic(call, [part(one, "value") for one in macros], re.escape(name))
        self.note(variable.declaration, "target")
        if value:
            self._meets(variable.name, value)
            if text(part(variable.declaration, "type")) == "auto":
                self.keep_sign(value)
            else:
                self.receives(self.trees.named_type(part(variable.declaration, "type")), value)
        for use in self.trees.names[name]:
            is_named = use.type != "field_identifier" and self.trees.within(use, variable.scope)
            if is_named and use != variable.name and variable in self.trees.meanings(use):
                self.value(use)

    def _is_copy(self, variable: Declared) -> bool:
        """A reference binds to a variable of its own type, but to a temporary copy of any other."""
        return variable.is_plain and not self.trees.is_reference(variable)

    def receives(self, target: Type, value: Node) -> None:
        """`value` was converted to the type `target`, and is now converted to 64 bits of that signedness."""
        for one in items(value) if value.type in ("argument_list", "initializer_list") else [value]:
            if not keeps_meaning(self.trees, one, target):
                if target != "int" or self.trees.type_of(one) is not None:
                    raise DependsOnWidth
                self.untyped.append(one)
        self.keep_sign(value)

    def _macros_with(self, name: str) -> list[Node]:
        """Those that use this name without being given it, by themselves or through another macro."""
        names, found = [name], list[Node]()
        for one in names:
            for macro in (macro for macros in self.trees.macros.values() for macro in macros):
                own, body = (re.findall(r"\w+", text(macro.child_by_field_name(f))) for f in _MACRO_PARTS)
                if one in body and one not in own and macro not in found:
                    found.append(macro)
                    names.append(text(part(macro, "name")))
        return found

    def value(self, node: Node, mixed: bool = False) -> None:
        """`node` now has 64 bits. With `mixed`, it holds a product that may be a step of a hash."""
        around = node.parent
        if node in self._seen or around is None or around.type in _ENDS:
            return
        self._seen.add(node)
        if around.type in ("parenthesized_expression", "comma_expression", "type_descriptor"):
            self.value(around, mixed)
        elif around.type == "binary_expression":
            self._binary(node, around, mixed)
        elif around.type == "assignment_expression":
            self._assignment(node, around)
        elif around.type == "update_expression" or operator(around) in ("+", "-"):
            self.note(around, "sum")
            self.note(around, "target" if around.type == "update_expression" else "sum")
            self.value(around, mixed)
        elif around.type == "conditional_expression":
            if node != part(around, "condition"):
                for branch in items(around)[1:]:
                    self._meets(node, branch)
                    self.keep_sign(branch)
                self.value(around, mixed)
        elif around.type == "init_declarator":
            self._initialises(around)
        elif around.type == "subscript_argument_list" and around.parent:
            self._given_to(self.trees.type_of(part(around.parent, "argument")))
        elif around.type == "cast_expression":
            self._converted(part(around, "type"))
        elif around.type in ("argument_list", "initializer_list") and around.parent:
            self._argument(node, around, around.parent)
        elif around.type == "return_statement":
            functions = (one for one in ancestors(around) if one.type in _FUNCTIONS)
            if self.trees.named_type(next(functions, around).child_by_field_name("type")) is None:
                raise DependsOnWidth
        elif operator(around) != "!":
            raise DependsOnWidth

    def keep_sign(self, node: Node) -> None:
        """`node` now becomes 64 bits. `threadIdx.x - pad` gives -1 to an `int`, but 2^32 - 1 to a wider type.

        The checker sees that only if it happens at this launch. So such arithmetic is made signed as well.
        """
        if node.type in _HOLDERS:
            for inner in items(node):
                self.keep_sign(inner)
        if not is_ring(node) or node in self._seen or self.trees.type_of(node) not in ("unsigned", None):
            return
        sides = [part(node, "left"), part(node, "right")]
        is_signed = any(
            self.trees.type_of(one) in ("int", "small") and not text(one).isdigit() for one in sides
        )
        has_unsigned = any(self.trees.type_of(one) == "unsigned" for one in walk(node))
        if has_unsigned and (is_signed or operator(node) == "-"):
            first = sides[0]
            while is_ring(first):
                first = part(first, "left")
            if self.trees.type_of(first) not in NARROW:
                raise DependsOnWidth
            self.signed.append(first)
            self.value(first)
        for side in sides:
            self.keep_sign(side)

    def _given_to(self, type_: Type) -> None:
        """A class may have one operator or constructor for an `int`, and another for 64 bits."""
        if type_ is None and self.trees.overloads_by_width:
            raise DependsOnWidth

    def _converted(self, named: Node) -> None:
        if self.trees.may_name_a_reference(named):
            raise DependsOnWidth
        self._given_to(self.trees.named_type(named))

    def _binary(self, node: Node, around: Node, mixed: bool) -> None:
        sign, left, right = operator(around), part(around, "left"), part(around, "right")
        other = right if node == left else left
        self._given_to(self.trees.type_of(other))
        if sign in ("&&", "||") or (sign in ("<<", ">>") and node == right):
            return
        if sign not in ("<<", ">>") and self.trees.type_of(other) in ("wide", "other"):
            return  # the value was converted here before, too
        if (sign in "&|^" and not self._is_low_mask(other)) or (mixed and sign in (">>", "%", "^")):
            raise DependsOnWidth
        if sign == ">>" and number(bare(other)) == 31:  # it takes the sign bit
            raise DependsOnWidth
        if sign in (*COMPARISONS, "/", "%"):
            self._require_no_negative(node, other)
        self._meets(node, other)
        self.note(around, ROLES.get(sign, "other"))
        if sign not in COMPARISONS:
            self.keep_sign(other)
            is_index = any(text(side).partition(".")[0] in BUILT_IN[2:] for side in (left, right))
            self.value(around, mixed or (ROLES.get(sign) == "product" and not is_index))

    def _assignment(self, node: Node, around: Node) -> None:
        sign, value = operator(around).removesuffix("="), part(around, "right")
        if node == value:
            self._given_to(self.trees.type_of(part(around, "left")))
            return
        if sign in ("&", "|", "^") and not self._is_low_mask(value):
            raise DependsOnWidth
        if sign in ("/", "%"):
            self._require_no_negative(node, value)
        self._meets(node, value)
        is_signed_step = sign and keeps_meaning(self.trees, value, "int")  # it is extended with its sign
        self.receives("int" if is_signed_step else self.trees.type_of(node), value)
        self.note(around, "target")
        self.note(around, ROLES.get(sign, "other"))
        self.value(around)

    def _initialises(self, declarator: Node) -> None:
        declaration = declarator.parent
        assert declaration
        self._require_copy(declarator)
        if text(part(declaration, "type")) == "auto":
            for variable in declared_by(declaration):
                self.variable(variable)
        else:
            self._given_to(self.trees.named_type(part(declaration, "type")))

    def _require_copy(self, declarator: Node) -> None:
        variables = declared_by(declarator.parent) if declarator.parent else ()
        if not any(one.declarator == declarator and not self.trees.is_reference(one) for one in variables):
            raise DependsOnWidth

    def _argument(self, node: Node, arguments: Node, call: Node) -> None:
        if call.type == "init_declarator" and call.parent:
            self._require_copy(call)
            named = part(call.parent, "type")
            if text(named) != "dim3" and self.trees.named_type(named) is None:
                raise DependsOnWidth
            return
        if call.type != "call_expression":
            raise DependsOnWidth
        name = last_name(bare(part(call, "function")))
        if cast_type(call) or self.trees.aliases[name]:
            self._converted(cast_type(call) or part(call, "function"))
            return
        if _CONVERTS.fullmatch(name):
            return
        if macros := self.trees.macros[name]:
            for macro in macros:
                parameters = re.findall(r"\w+", text(macro.child_by_field_name("parameters")))
                position = items(arguments).index(node)
                inner = parameters[position] if parameters[position:] else _ANY_NAME
                self._generic(call, [macro.child_by_field_name("value") or macro], inner)
        elif self.trees.functions[name]:
            self._own_function(call, self.trees.functions[name], items(arguments).index(node))
        elif _KEEPS.fullmatch(name):
            if name in ("min", "max"):
                for other in (other for other in items(arguments) if other != node):
                    self._require_no_negative(node, other)
                    self.beside.append(other)
            self.value(call)
        else:
            raise DependsOnWidth

    def _own_function(self, call: Node, declarators: list[Node], position: int) -> None:
        """With overloads that differ in this parameter, another function might be called."""
        lists = [items(part(declarator, "parameters")) for declarator in declarators]
        variables = [one for given in lists if given[position:] for one in declared_by(given[position])]
        types = {self.trees.named_type(part(one.declaration, "type")) for one in variables}
        if len(types) != 1 or not all(map(self._is_copy, variables)):
            raise DependsOnWidth
        if types == {None}:
            bodies = [one.scope.child_by_field_name("body") for one in variables]
            self._generic(call, [body for body in bodies if body], _ANY_NAME)

    def _generic(self, call: Node, bodies: list[Node], widened: str) -> None:
        """A macro or a template computes in the type of its arguments. It must be plain arithmetic.

        It must assign nothing to a name that matches `widened`, because the sign of that value is not known.
        """
        assigns = re.compile(rf"\b{widened}[\s)\\]*[-+*/]?=(?!=)")
        if not bodies or any(_NOT_PLAIN.search(text(one)) or assigns.search(text(one)) for one in bodies):
            raise DependsOnWidth
        for node in (call, *bodies):
            self.note(node, "sum")
        self.value(call)

    def _require_no_negative(self, node: Node, other: Node) -> None:
        """With an unsigned operand, `id < count` rejects an id of -1. It does not once `id` has 64 bits."""
        is_unsigned = "unsigned" in (self.trees.type_of(node), self.trees.type_of(other))
        if is_unsigned and may_be_negative(self.trees, node):
            raise DependsOnWidth

    def _is_low_mask(self, node: Node) -> bool:
        """As in `i & 31` or `i & (size - 1)`. A mask such as `~31u` would drop the upper 32 bits."""
        node = bare(node)
        if node.type == "binary_expression":
            return operator(node) == "-" and number(part(node, "right")) == 1
        return number(node) in range(2**16)

    def _meets(self, node: Node, other: Node) -> None:
        """A constant with the top bit set stands for another number once its neighbour has 64 bits."""
        spellings = [text(other)]
        for name in re.findall(r"\w+", text(other)) if bare(other).type == "identifier" else ():
            spellings += [text(macro.child_by_field_name("value")) for macro in self.trees.macros[name]]
            constants = (v for v in self.trees.meanings(bare(other)) if "const" in text(v.declaration))
            spellings += [text(one.declarator.child_by_field_name("value")) for one in constants]
        for spelling in spellings:
            digits = re.findall(r"\b(0x[\da-f]+|[1-9]\d*)u?\b", spelling.lower())
            is_negative = re.fullmatch(r"\s*(\([\w ]+\))?[\s(]*-\s*\d\w*[\s)]*", spelling)
            types = {self.trees.type_of(node), self.trees.type_of(other)}
            if (
                _ALL_ONES.search(spelling)
                or any(2**31 <= int(found, 0) < 2**32 for found in digits)
                or (is_negative and "unsigned" in types and types <= {*NARROW, None})
            ):
                raise DependsOnWidth
