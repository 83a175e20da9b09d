"""Lays out a struct argument: by its declaration where the debug information has it, or else as C does."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wrapcheck.model.dtypes import can_point_to, dtype_of, is_float
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Struct, Tensor


@dataclass(frozen=True)
class Member:
    """A declared type, at its place in the one that holds it. A base class has no name."""

    name: str
    type: str
    size: int  # of one element
    dtype: np.dtype[Any] | None = None  # of a number, or of what a pointer points to
    pointer: bool = False
    members: "tuple[Member, ...] | None" = None  # of a struct or a union
    union: bool = False
    offset: int = 0
    count: int = 1  # an array's elements
    bits: range | None = None  # of a bit field, counted from `offset`

    def __str__(self) -> str:
        return f"`{self.type} {self.name}{f'[{self.count}]' if self.count != 1 else ''}`"


@dataclass(frozen=True)
class Field:
    """One described number or pointer."""

    path: str
    value: Any
    dtype: np.dtype[Any] | None  # None for a pointer
    offset: int
    bits: range | None = None

    @property
    def size(self) -> int:
        return self.dtype.itemsize if self.dtype else 8

    def __str__(self) -> str:
        if isinstance(self.value, Tensor):
            return f"a tensor of {self.value.dtype}"
        return str(self.dtype or "a null pointer")


def as_in_c(struct: Struct, name: str) -> tuple[list[Field], int, int]:
    """The fields, size and alignment that the description has by itself."""
    fields: list[Field] = []
    end, widest = 0, 1
    for key, value in struct.fields.items():
        path = f"{name}.{key}"
        if isinstance(value, Struct):
            inner, size, align = as_in_c(value, path)
        elif value is None or isinstance(value, Tensor):
            inner, size, align = [Field(path, value, None, 0)], 8, 8
        elif isinstance(value, tuple) and len(value) == 2:
            dtype = dtype_of(value[0])
            numbers = value[1] if isinstance(value[1], list | tuple) else [value[1]]
            align, size = dtype.itemsize, dtype.itemsize * len(numbers)
            inner = [Field(path, number, dtype, k * align) for k, number in enumerate(numbers)]
        else:
            raise LabkitError(f"field {path} must be a Tensor, None, a Struct or a (dtype, value) pair")
        end += -end % align
        fields += [replace(field, offset=end + field.offset) for field in inner]
        end, widest = end + size, max(widest, align)
    return fields, end + -end % widest, widest


def as_declared(declared: Member, fields: Sequence[Field]) -> list[Field]:
    """Gives each field the place of the member that it meets. Nesting and names need not be the source's."""
    try:
        pairs = _meet(declared, 0, fields, 0)
        if fields[len(pairs) :]:
            raise LabkitError(f"`{declared.type}` has no member left for field {fields[len(pairs)].path}")
    except LabkitError:
        if _spells_out_bytes(declared, fields):
            return list(fields)
        raise
    _check_names(declared, pairs)
    return [_placed(field, member) for field, member in pairs]


def holds_only(declared: Member, dtype: np.dtype[Any]) -> bool:
    """Whether all its numbers are of this type, or for a union those of one member."""
    if declared.members is None:
        return not declared.pointer and _fits(Field("", 0, dtype, 0), declared)
    return (any if declared.union else all)(holds_only(member, dtype) for member in declared.members)


def _meet(member: Member, start: int, fields: Sequence[Field], used: int) -> list[tuple[Field, Member]]:
    """Pairs the fields after the first `used` with the numbers and pointers of `member`."""
    pairs: list[tuple[Field, Member]] = []
    for offset in _starts(member, start):
        at = used + len(pairs)
        if member.union and member.members:
            pairs += _meet_union(member.members, offset, fields, at)
        elif member.members is not None:
            for inner in member.members:
                pairs += _meet(inner, offset, fields, used + len(pairs))
        elif at == len(fields):
            raise LabkitError(f"its fields end before {'all of ' if pairs else ''}the member {member}")
        elif not _fits(fields[at], member):
            raise LabkitError(f"field {fields[at].path} is {fields[at]}, but it meets the member {member}")
        else:
            pairs.append((fields[at], replace(member, offset=offset)))
    return pairs


def _meet_union(
    members: Sequence[Member], start: int, fields: Sequence[Field], used: int
) -> list[tuple[Field, Member]]:
    """The member that is named, or else the largest that fits."""
    names, errors = fields[used].path.split(".")[1:] if fields[used:] else [], []
    for member in sorted(members, key=lambda m: (m.name not in names, -m.size * m.count)):
        try:
            return _meet(member, start, fields, used)
        except LabkitError as error:
            errors.append(error)
    raise errors[0]


def _starts(member: Member, start: int) -> Iterator[int]:
    return (start + member.offset + k * member.size for k in range(member.count))


def _fits(field: Field, member: Member) -> bool:
    """Signs may differ. An unsigned integer may hold any bits of its width, as it does a half's."""
    if field.dtype is None and not member.pointer:
        return member.dtype == np.uint64  # a uintptr_t
    if field.dtype is None:
        return field.value is None or can_point_to(member.dtype, field.value.dtype)
    if field.size != member.size:
        return False
    if member.pointer or member.dtype is None:
        return field.dtype.kind in "iu" and not (member.pointer and field.value)
    if is_float(member.dtype):
        return field.dtype in (member.dtype, np.uint16)
    return not is_float(field.dtype)


def _placed(field: Field, member: Member) -> Field:
    integer = member.dtype is not None and member.dtype.kind in "iu" and not member.pointer
    dtype = member.dtype if integer and field.dtype else field.dtype
    return replace(field, dtype=dtype, offset=member.offset, bits=member.bits)


def _check_names(declared: Member, pairs: Sequence[tuple[Field, Member]]) -> None:
    """The source's own names in another order, or on arrays of other lengths, are a slip."""
    given, names = [field.path.rpartition(".")[2] for field, _ in pairs], [member.name for _, member in pairs]
    if given != names and set(given) == set(names):
        members = ", ".join(spelled for spelled, _ in itertools.groupby(str(member) for _, member in pairs))
        field, member = next(pair for pair, a, b in zip(pairs, given, names, strict=True) if a != b)
        raise LabkitError(f"field {field.path} meets the member {member}: `{declared.type}` has {members}")


def _spells_out_bytes(declared: Member, fields: Sequence[Field]) -> bool:
    """Whether they fit where C puts them: with zeros for padding, and unions and bit fields as words."""
    left, free = {field.offset: field for field in fields}, set[int]()

    def found(member: Member, start: int) -> Iterator[bool]:
        for offset in _starts(member, start):
            if member.union or member.bits:
                free.update(range(offset, offset + member.size))
                yield any(field.offset <= offset < field.offset + field.size for field in fields)
            elif member.members is not None:
                yield all(all(found(inner, offset)) for inner in member.members)
            else:
                yield offset in left and _fits(left.pop(offset), member)

    return all(found(declared, 0)) and all(
        field.offset + field.size <= declared.size and (field.offset in free or not field.value)
        for field in left.values()
    )
