"""Follows a widened value through Triton code. A use that is not known to be harmless ends the edit.

A variable has the type of what it is given, so the value goes on through assignments, calls and returns.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from wrapcheck.patch.edit import DependsOnWidth, Operation, Role

ROLES: dict[type, Role] = {ast.Mult: "product", ast.LShift: "product", ast.Add: "sum", ast.Sub: "sum"}
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Subscript, ast.AugAssign)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)
# The result of these has a type of its own.
_ENDS = {"load", "store", "to", "cast", "assume", "device_assert", "device_print", "static_assert"}
_ENDS |= {"rand", "randn", "randint", "rand4x", "randn4x", "randint4x", "make_tensor_descriptor"}
# That of these has the type of an argument.
_KEEPS = {
    "min",
    "max",
    "minimum",
    "maximum",
    "where",
    "cdiv",
    "sum",
    "cumsum",
    "abs",
    "range",
    "static_range",
}
_KEEPS |= {"multiple_of", "max_contiguous", "max_constancy", "expand_dims", "broadcast_to", "reshape", "view"}
_KEEPS |= {"ravel", "trans", "permute", "flip", "swizzle2d"}
_BLOCK_POINTER = ("base", "shape", "strides")  # its offsets must have 32 bits


def called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


class Modules:
    """The Python files of one check."""

    def __init__(self, codes: Mapping[str, bytes]) -> None:
        self.trees = {name: ast.parse(code.decode()) for name, code in codes.items()}
        self.parents: dict[ast.AST, ast.AST] = {}
        self.functions: dict[str, list[ast.FunctionDef]] = defaultdict(list)
        self.constants: dict[str, list[ast.expr]] = defaultdict(list)  # what a module assigns to a name
        for node in (node for tree in self.trees.values() for node in ast.walk(tree)):
            self.parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
            if isinstance(node, ast.FunctionDef):
                self.functions[node.name].append(node)
        for node in (node for tree in self.trees.values() for node in tree.body):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                self.constants[ast.unparse(target)].append(node.value)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function_of(self, node: ast.AST) -> ast.FunctionDef:
        return next(one for one in self.ancestors(node) if isinstance(one, ast.FunctionDef))


class Flow:
    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.widens: set[Operation] = set()
        self._seen: set[ast.AST] = set()

    def note(self, node: ast.expr | ast.stmt, role: Role) -> None:
        """Triton may give an operation any line of its statement."""
        around = [node, *self.modules.ancestors(node)]
        file = next(name for name, tree in self.modules.trees.items() if tree is around[-1])
        statement = next(one for one in around if isinstance(one, ast.stmt))
        last = (node if hasattr(statement, "body") else statement).end_lineno or 0
        place = (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
        operation = Operation(file, range(statement.lineno, last + 1), place, role)
        if role in ("product", "sum"):
            whole, user = next(pair for pair in pairwise(around) if not isinstance(pair[1], _ARITHMETIC))
            is_address = (
                isinstance(user, ast.Call) and called(user) in ("load", "store") and user.args[:1] == [whole]
            )
            operation = operation._replace(expression=ast.unparse(whole), may_be_intentional=not is_address)
        self.widens.add(operation)

    def value(self, node: ast.AST, mixed: bool = False) -> None:
        """`node` now has 64 bits. With `mixed`, it holds a product that may be a step of a hash."""
        if node in self._seen:
            return
        self._seen.add(node)
        match around := self.modules.parents[node]:
            case ast.BinOp(left, operator, right):
                self._arithmetic(around, operator, right if node is left else left, mixed)
                self.value(around, mixed or ROLES.get(type(operator)) == "product")
            case ast.AugAssign(ast.Name() as target, operator, value):
                self._arithmetic(around, operator, value if node is target else target, mixed)
                self._assigned(target)
            case ast.Compare(left, _, others):
                self._meets(left, *others)
                self.note(around, "other")
            case ast.Assign(targets):
                for target in targets:
                    self._assigned(target)
            case ast.AnnAssign(target) | ast.For(target):
                self._assigned(target)
            case ast.Return():
                self._returned(self.modules.function_of(around))
            case ast.Call() | ast.keyword():
                self._argument(node, around)
            case ast.Attribute(_, "dtype" | "type") if _is_of_a_pointer(self.modules.parents[around]):
                pass
            case ast.Attribute(_, name) if name in _ENDS | _KEEPS | {"T"}:
                self.value(around, mixed)
            case ast.IfExp(test) if node is test:
                pass
            case (
                ast.Subscript()
                | ast.Tuple()
                | ast.List()
                | ast.IfExp()
                | ast.UnaryOp(ast.USub() | ast.UAdd())
            ):
                self.value(around, mixed)
            case ast.Expr() | ast.If() | ast.While() | ast.BoolOp() | ast.Assert() | ast.UnaryOp(ast.Not()):
                pass
            case ast.Attribute(_, "shape"):
                pass
            case _:
                raise DependsOnWidth

    def _arithmetic(
        self, node: ast.expr | ast.stmt, sign: ast.operator, other: ast.expr, mixed: bool
    ) -> None:
        if isinstance(sign, _BITWISE) and not _is_low_mask(other):
            raise DependsOnWidth
        if mixed and isinstance(sign, ast.RShift | ast.Mod | ast.BitXor):
            raise DependsOnWidth
        if isinstance(sign, ast.RShift) and ast.unparse(other) == "31":  # it takes the sign bit
            raise DependsOnWidth
        self._meets(other)
        self.note(node, ROLES.get(type(sign), "other"))

    def _meets(self, *others: ast.expr) -> None:
        """A constant from 2^31 is a uint32, which makes the operation unsigned only in 32 bits."""
        for other in others:
            spellings = [other, *self.modules.constants[ast.unparse(other)]]
            for node in (node for spelling in spellings for node in ast.walk(spelling)):
                if isinstance(node, ast.Constant) and type(node.value) is int and 2**31 <= node.value < 2**32:
                    raise DependsOnWidth

    def _assigned(self, target: ast.expr) -> None:
        for name in (node.id for node in ast.walk(target) if isinstance(node, ast.Name)):
            self._variable(self.modules.function_of(target), name)

    def _variable(self, function: ast.FunctionDef, name: str) -> None:
        for node in (node for statement in function.body for node in ast.walk(statement)):
            if isinstance(node, ast.Name) and node.id == name:
                around = self.modules.parents[node]
                if isinstance(node.ctx, ast.Load) or isinstance(around, ast.AugAssign):
                    self.value(node)

    def _returned(self, function: ast.FunctionDef) -> None:
        for node in self.modules.parents:
            if isinstance(node, ast.Call) and called(node) == function.name:
                self.value(node)

    def _argument(self, node: ast.AST, around: ast.AST) -> None:
        call = self.modules.parents[around] if isinstance(around, ast.keyword) else around
        assert isinstance(call, ast.Call)
        name, keyword = called(call), getattr(around, "arg", None)
        position = next((k for k, one in enumerate(call.args) if one is node), -1)
        if any(one.arg == "bitcast" for one in call.keywords):
            raise DependsOnWidth
        if isinstance(call.func, ast.Name) and self.modules.functions[name]:
            for function in self.modules.functions[name]:
                names = [one.arg for one in function.args.args]
                if not (keyword or names[position:]) or any(isinstance(a, ast.Starred) for a in call.args):
                    raise DependsOnWidth
                self._variable(function, keyword or names[position])
        elif name in _KEEPS:
            self.note(call, "sum" if name in ("cdiv", "sum", "cumsum", "range") else "other")
            self.value(call)
        elif name == "make_block_ptr":
            if keyword not in _BLOCK_POINTER and position not in range(len(_BLOCK_POINTER)):
                raise DependsOnWidth
        elif name not in _ENDS and not name.startswith("atomic_"):
            raise DependsOnWidth


def _is_of_a_pointer(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "element_ty"


def _is_low_mask(node: ast.expr) -> bool:
    """As in `i & 31` or `i & (SIZE - 1)`."""
    match node:
        case ast.Constant(int(value)):
            return value in range(2**16)
        case ast.BinOp(_, ast.Sub(), ast.Constant(1)):
            return True
    return False
