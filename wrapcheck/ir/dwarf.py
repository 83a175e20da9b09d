"""Reads source variables from the DWARF sections of a -G build: names, types, lines and registers.

In PTX these sections are assembler text with labels in place of addresses, so ELF libraries cannot read them.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from wrapcheck.ir.parse import Module
from wrapcheck.model.dtypes import dtype_of
from wrapcheck.model.structs import Member

# The numbers that DWARF 2 gives the tags, attributes, forms and operations used here.
_PARAMETER, _POINTER, _REFERENCE, _TYPEDEF, _BASE = 0x05, 0x0F, 0x10, 0x16, 0x24
_ENUM, _CONST, _FUNCTION, _VARIABLE, _VOLATILE, _RESTRICT = 0x04, 0x26, 0x2E, 0x34, 0x35, 0x37
_LOCATION, _NAME, _SIZE, _LOW_PC, _ORIGIN, _FILE, _LINE = 0x02, 0x03, 0x0B, 0x11, 0x31, 0x3A, 0x3B
_ENCODING, _SPECIFICATION, _TYPE, _LINKAGE = 0x3E, 0x47, 0x49, 0x2007
_ARRAY, _CLASS, _MEMBER, _STRUCT, _UNION, _INHERITANCE = 0x01, 0x02, 0x0D, 0x13, 0x17, 0x1C
_BIT_OFFSET, _BIT_SIZE, _UPPER_BOUND, _COUNT, _MEMBER_OFFSET, _DECLARATION = (
    0x0C,
    0x0D,
    0x2F,
    0x37,
    0x38,
    0x3C,
)
_FIXED_FORMS = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x10: 8, 0x17: 4, 0x19: 0}
_REFERENCE_FORMS = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8}
_BLOCK_FORMS = {0x0A: 1, 0x03: 2, 0x04: 4}
_STRING_FORM, _LEB_FORMS = 0x08, (0x0D, 0x0F)
_OP_ADDRESS, _OP_PLUS, _OP_REGISTER = 0x03, 0x23, 0x90
_KINDS = {2: "b", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u"}
_MALFORMED = (KeyError, IndexError, ValueError, OverflowError)
# CUDA's, PyTorch's and Paddle's.
_HALVES = {"__half": "float16", "Half": "float16", "float16": "float16"}
_HALVES |= {"__nv_bfloat16": "bfloat16", "BFloat16": "bfloat16", "bfloat16": "bfloat16"}


@dataclass(frozen=True)
class SourceVariable:
    name: str
    type: str
    dtype: np.dtype[Any] | None  # of a scalar, or of what a pointer points to
    pointer: bool
    file: str | None  # None in a library's header
    line: int | None
    constant: bool = False  # it points to const
    layout: Member | None = field(default=None, compare=False)  # of a parameter, or a variable in memory


@dataclass
class Scope:
    """What is known of one PTX function."""

    parameters: list[SourceVariable] = field(default_factory=list)
    returns: np.dtype[Any] | None = None  # the type of its result, if that is a number
    registers: dict[str, SourceVariable] = field(default_factory=dict)
    # A variable that moves between registers: by label, those that it has just been given.
    moves: dict[str, dict[str, SourceVariable]] = field(default_factory=dict)
    frame: dict[tuple[str, int], SourceVariable] = field(default_factory=dict)  # by local symbol and offset


@dataclass
class _Entry:
    tag: int
    attributes: dict[int, Any]
    children: list["_Entry"] = field(default_factory=list)


class _Bytes:
    """A section's bytes, with the labels that stand in for some of them."""

    def __init__(self, text: str) -> None:
        self.data, self.at = bytearray(), 0
        self.labels: dict[int, str] = {}
        for bits, items in re.findall(r"\.b(8|16|32|64)\s+([^\n]+)", text):
            for item in items.split(","):
                item = item.strip()
                if not item[0].isdigit():
                    self.labels[len(self.data)], _, item = item.partition("+")
                self.data += int(item or "0", 0).to_bytes(int(bits) // 8, "little")

    def fixed(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def leb(self) -> int:
        value = shift = 0
        while (byte := self.fixed(1)) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def string(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1].decode(errors="replace")

    def location(self, size: int) -> Any:
        """A register, whose name its number's bytes spell; a symbol and an offset; or a member's offset."""
        end = self.at + size
        place: tuple[str, int] | int | None = None
        operation = self.fixed(1) if size else None
        if operation == _OP_REGISTER:
            name = self.leb().to_bytes(16, "big").lstrip(b"\0").decode(errors="replace")
            if self.at == end:  # more operations would make it one piece of a struct
                return name
        elif operation == _OP_ADDRESS and self.at in self.labels:
            symbol = self.labels[self.at]
            self.at += 9
            place = symbol, self.leb() if self.at < end else 0
        elif operation == _OP_PLUS:
            place = self.leb()
        self.at = end
        return place


def read_scope(module: Module, symbol: str) -> Scope:
    """Of one function. Empty for a build without -G, or with DWARF in a form not known here."""
    try:
        reader = _reader(module)
        return reader.scope(symbol) if reader else Scope()
    except _MALFORMED:
        return Scope()


def read_layout(module: Module, symbol: str) -> Member | None:
    """The type of a `__constant__` or `__device__` variable, if the build has it."""
    try:
        reader = _reader(module)
        return reader.parameter(reader.globals[symbol]).layout if reader else None
    except _MALFORMED:
        return None


def is_settable(module: Module, symbol: str) -> bool:
    """Whether the source declares this variable, outside any function, and without `const`."""
    try:
        reader = _reader(module)
        return bool(
            reader and not symbol.startswith(("_ZZ", "_ZTV")) and not reader.is_const(reader.globals[symbol])
        )
    except _MALFORMED:
        return False


@lru_cache(maxsize=2)
def _reader(module: Module) -> "_Reader | None":
    try:
        return _Reader(module)
    except _MALFORMED:
        return None


class _Reader:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.lists = _Bytes(module.sections.get(".debug_loc", ""))
        self.scopes: dict[str, Scope] = {}
        self.entries: dict[int, _Entry] = {}
        self.layouts: dict[int, Member] = {}
        shapes = _abbreviations(_Bytes(module.sections[".debug_abbrev"]))
        info = _Bytes(module.sections[".debug_info"])
        end = info.fixed(4) + 4
        info.at = 11  # past the unit's header
        parents = [_Entry(0, {})]
        while info.at < end and parents:
            offset, code = info.at, info.leb()
            if code == 0:
                parents.pop()
                continue
            tag, has_children, forms = shapes[code]
            entry = self.entries[offset] = _Entry(tag, {name: _value(info, form) for name, form in forms})
            parents[-1].children.append(entry)
            if has_children:
                parents.append(entry)
        defined = (e for e in self.entries.values() if e.tag == _FUNCTION and _LOW_PC in e.attributes)
        self.functions = {self.get(entry, _LINKAGE) or self.get(entry, _NAME): entry for entry in defined}
        places = ((e.attributes.get(_LOCATION), e) for e in self.entries.values() if e.tag == _VARIABLE)
        self.globals = {place[0]: entry for place, entry in places if isinstance(place, tuple)}

    def scope(self, symbol: str) -> Scope:
        if symbol not in self.scopes:
            self.scopes[symbol] = self._scope(self.functions[symbol])
        return self.scopes[symbol]

    def _scope(self, entry: _Entry) -> Scope:
        scope = Scope([self.parameter(e) for e in entry.children if e.tag == _PARAMETER])
        _, dtype, pointer = self.type(self.get(entry, _TYPE))
        scope.returns = None if pointer else dtype
        for inner in _descendants(entry):
            if inner.tag in (_PARAMETER, _VARIABLE) and (variable := self.variable(inner)).file:
                for label, place in self.places(inner):
                    if isinstance(place, str):
                        names = scope.moves.setdefault(label, {}) if label else scope.registers
                        names.setdefault(place, variable)
                    elif place:
                        scope.frame[place] = replace(variable, layout=self.parameter(inner).layout)
        return scope

    def get(self, entry: _Entry, attribute: int) -> Any:
        """An inlined or out-of-line copy takes its attributes from the declaration."""
        if attribute in entry.attributes:
            return entry.attributes[attribute]
        source = entry.attributes.get(_ORIGIN) or entry.attributes.get(_SPECIFICATION)
        return self.get(self.entries[source], attribute) if source else None

    def places(self, entry: _Entry) -> Iterator[tuple[str | None, str | tuple[str, int] | None]]:
        """Where a variable lives: throughout, or from each of several labels on."""
        location = entry.attributes.get(_LOCATION)
        if registers := (self.get(entry, _NAME) or "").split()[1:]:  # as frontend/literal.py writes them
            yield from ((None, register) for register in registers)
            return
        if not isinstance(location, int):
            yield None, location
            return
        self.lists.at = location
        while label := self.lists.labels.get(self.lists.at):
            self.lists.at += 16
            yield label, self.lists.location(self.lists.fixed(2))

    def variable(self, entry: _Entry) -> SourceVariable:
        spelled, dtype, pointer = self.type(self.get(entry, _TYPE))
        file = self.module.files.get(self.get(entry, _FILE))
        name = (self.get(entry, _NAME) or "").partition(" ")[0]
        constant = self.points_to_const(self.get(entry, _TYPE))
        return SourceVariable(name, spelled, dtype, pointer, file, self.get(entry, _LINE), constant)

    def parameter(self, entry: _Entry) -> SourceVariable:
        try:
            return replace(self.variable(entry), layout=self.layout(self.get(entry, _TYPE)))
        except (KeyError, TypeError):  # a type that is only declared here, or has a virtual base
            return self.variable(entry)

    def layout(self, offset: int) -> Member:
        if offset not in self.layouts:
            self.layouts[offset] = self._layout(offset)
        return self.layouts[offset]

    def _layout(self, offset: int) -> Member:
        entry, (spelled, dtype, pointer) = self.entries[offset], self.type(offset)
        if pointer:
            return Member("", spelled, 8, dtype, pointer)
        if entry.tag in (_TYPEDEF, _CONST, _VOLATILE):
            return self.layout(entry.attributes[_TYPE])
        if entry.tag == _ARRAY:
            element, axes = self.layout(entry.attributes[_TYPE]), (e.attributes for e in entry.children)
            count = math.prod(axis.get(_COUNT, axis.get(_UPPER_BOUND, -1) + 1) for axis in axes)
            return replace(element, count=element.count * count)
        whole = Member("", spelled, entry.attributes[_SIZE], dtype)
        if dtype or entry.tag not in (_CLASS, _STRUCT, _UNION):
            return whole
        parts = (e for e in entry.children if e.tag in (_MEMBER, _INHERITANCE))
        members = tuple(self.member(e) for e in parts if _DECLARATION not in e.attributes)  # else static
        return replace(whole, members=members, union=entry.tag == _UNION)

    def member(self, entry: _Entry) -> Member:
        given = entry.attributes
        member = self.layout(given[_TYPE])
        member = replace(member, name=given.get(_NAME, ""), offset=int(given.get(_MEMBER_OFFSET, 0)))
        if _BIT_SIZE not in given:
            return member
        stop = 8 * given.get(_SIZE, member.size) - given[_BIT_OFFSET]  # it counts from the top
        return replace(member, bits=range(stop - given[_BIT_SIZE], stop))

    def is_const(self, entry: _Entry) -> bool:
        type_ = self.entries[self.get(entry, _TYPE)]
        return self.is_const(type_) if type_.tag in (_ARRAY, _TYPEDEF, _VOLATILE) else type_.tag == _CONST

    def points_to_const(self, offset: int | None) -> bool:
        tags = []
        while offset is not None and self.entries[offset].tag in (
            _POINTER,
            _TYPEDEF,
            _CONST,
            _VOLATILE,
            _RESTRICT,
        ):
            tags.append(self.entries[offset].tag)
            offset = self.entries[offset].attributes.get(_TYPE)
        return tags.count(_POINTER) == 1 and _CONST in tags[tags.index(_POINTER) :]

    def type(self, offset: int | None) -> tuple[str, np.dtype[Any] | None, bool]:
        """Its spelling, its dtype or its pointee's, and whether it is a pointer."""
        if offset is None:
            return "void", None, False
        entry = self.entries[offset]
        name, size = entry.attributes.get(_NAME, ""), entry.attributes.get(_SIZE)
        if entry.tag == _BASE:
            kind = _KINDS.get(entry.attributes[_ENCODING])
            return name, np.dtype(f"{kind}{size}") if kind and size in (1, 2, 4, 8) else None, False
        if entry.tag == _ENUM:
            return name, np.dtype(f"i{size}"), False
        if entry.tag not in (_POINTER, _REFERENCE, _TYPEDEF, _CONST, _VOLATILE, _RESTRICT):
            return name or "struct", dtype_of(_HALVES[name]) if name in _HALVES else None, False
        spelled, dtype, pointer = self.type(entry.attributes.get(_TYPE))
        if entry.tag in (_POINTER, _REFERENCE):
            return spelled + "*", None if pointer else dtype, True
        return spelled, dtype, pointer


def _abbreviations(section: _Bytes) -> dict[int, tuple[int, int, list[tuple[int, int]]]]:
    shapes = {}
    while code := section.leb():
        tag, has_children = section.leb(), section.fixed(1)
        shapes[code] = tag, has_children, list(iter(lambda: (section.leb(), section.leb()), (0, 0)))
    return shapes


def _value(info: _Bytes, form: int) -> Any:
    if form == _STRING_FORM:
        return info.string()
    if form in _LEB_FORMS:
        return info.leb()
    if form in _BLOCK_FORMS:
        return info.location(info.fixed(_BLOCK_FORMS[form]))
    return info.fixed(_REFERENCE_FORMS.get(form) or _FIXED_FORMS[form])


def _descendants(entry: _Entry) -> Iterator[_Entry]:
    for child in entry.children:
        yield child
        yield from _descendants(child)
