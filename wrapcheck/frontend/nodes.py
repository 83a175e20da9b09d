"""The nodes of clang's syntax tree, as its JSON dump has them, and their integer types."""

import math
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Node = dict[str, Any]
Place = tuple[str, int]
_BITS = {"bool": 8, "char": 8, "short": 16, "int": 32, "long": 32 if sys.platform == "win32" else 64}
_BITS |= {"long long": 64}
_QUALIFIERS = re.compile(r"\b(const|volatile|signed|unsigned|struct|class|union)\b ?")


class Type(NamedTuple):
    signed: bool
    bits: int

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}"

    def wrapped(self, number: int) -> int:
        low = -(1 << self.bits - 1) if self.signed else 0
        return (number - low) % (1 << self.bits) + low


def children(node: Node) -> list[Node]:
    return [child for child in (*node.get("array_filler", ()), *node.get("inner", ())) if child]


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += children(node)


def spelling(node: Node, key: str = "type") -> str:
    spelled = node.get(key, {})
    return str(spelled.get("desugaredQualType", spelled.get("qualType", "")))


def bare(spelled: str) -> str:
    return _QUALIFIERS.sub("", spelled).strip()


def integer_type(node: Node) -> Type | None:
    spelled = spelling(node)
    return Type("unsigned" not in spelled, _BITS[bare(spelled)]) if bare(spelled) in _BITS else None


def size_of(spelled: str, records: Mapping[str, int]) -> int | None:
    """The bytes of a type. `records` has those of the structs, by their bare names."""
    name, axes = re.subn(r"(\[\d+\])+$", "", bare(spelled))
    count = math.prod(map(int, re.findall(r"\[(\d+)\]", spelled))) if axes else 1
    sizes = {"float": 4, "double": 8, **{own: bits // 8 for own, bits in _BITS.items()}, **records}
    size = 8 if name.endswith("*") else sizes.get(name.strip())
    return size * count if size else None
