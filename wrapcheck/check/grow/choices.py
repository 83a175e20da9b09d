"""Which parts of a call might belong together, the likeliest first. Running the function decides."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from wrapcheck.check.grow.call import Call
from wrapcheck.check.grow.tie import Part, Parts, parts_of

_MAX_CLASSES = 8  # whose subsets are listed


class Choices:
    def __init__(self, call: Call) -> None:
        self.shapes = {name: tensor.shape for name, tensor in call.tensors.items()}
        self.strides = {name: tensor.strides for name, tensor in call.tensors.items()}
        self.parts = sorted(parts_of(call), key=lambda part: -math.prod(self.shapes.get(part.name, (0,))))

    def groups(self) -> list[Parts]:
        """The axes of each length, from the largest tensor's first axis on.

        Those of length 1 go by their place. They come last if no longer axis follows them.
        """
        found: dict[object, list[Part]] = {}
        for part in sorted((part for part in self.parts if part.kind == "axis"), key=self._is_trailing):
            key = part.length if part.length > 1 else (part.axis, self._is_trailing(part))
            found.setdefault(key, []).append(part)
        return list(map(tuple, found.values()))

    def _is_trailing(self, axis: Part) -> bool:
        return math.prod(self.shapes[axis.name][axis.axis :]) == 1

    def first(self, axes: Parts) -> Iterator[Parts]:
        """Each of these is tried, whatever comes of the others: an integer may equal a length by chance."""
        whole = self.whole(axes)
        if _repeats(axes):
            return
        yield whole
        for integer in (part for part in whole if part.kind == "integer"):
            yield tuple(part for part in whole if part != integer)

    def others(self, axes: Parts) -> Iterator[Parts]:
        """To be tried until each axis has grown. A tensor's own axes grow apart if they can."""
        whole = self.whole(axes)
        fewer = self._fewer(whole)
        if self._is_trailing(axes[0]):
            ones = (part for part in self.parts if part.kind == "integer" and part.length == 1)
            yield from (*((*whole, one) for one in ones), *fewer)
            return
        if _repeats(axes):
            yield from (parts for parts in fewer if not _repeats(parts))
            yield whole
        yield tuple(part for part in whole if part.kind != "table")
        yield axes
        more = self._companions(whole)
        yield from self._with_every_tensor(whole, more)
        yield from ((*whole, *one) for one in more)
        yield from fewer[: len(whole)]
        yield from ((*whole, *one) for one in self._shifted(axes))
        yield (*whole, *(part for one in more for part in one if part.length > axes[0].length))
        yield from fewer
        yield from ((*whole, *a, *b) for a, b in itertools.combinations(more, 2))
        yield from ((*parts, *one) for parts in fewer[: 2 * len(whole)] for one in more)

    def whole(self, axes: Parts) -> Parts:
        """With the integers that count along them, and the tables that index them."""
        length = axes[0].length
        if length == 1:  # a 1 is more often a flag
            return axes
        counts = {count for axis in axes for count in self._counts(axis)}
        integers = (part for part in self.parts if part.kind == "integer" and part.length in counts)
        tables = (
            part for part in self.parts if part.kind == "table" and part.length in {*counts, length + 1}
        )
        return (*axes, *integers, *tables)

    def _counts(self, axis: Part) -> set[int]:
        """Its length, its products with its neighbours' lengths, and the strides that step over it."""
        shape, strides, k = self.shapes[axis.name], self.strides[axis.name], axis.axis
        products = {math.prod(shape[a:b]) for a in range(k + 1) for b in range(k + 1, len(shape) + 1)}
        own = {length for length in shape if length != axis.length}  # a neighbour of length 1 adds nothing
        return (products | {stride for stride in strides if stride > strides[k] > 0}) - own

    def _companions(self, whole: Parts) -> list[Parts]:
        """Other parts that may follow from these: any table or integer, and axes of a related length."""
        length, names = whole[0].length, {part.name for part in whole if part.kind == "axis"}
        rest = [part for part in self.parts if part not in whole]
        tables = [part for part in rest if part.kind == "table"]
        extents = sorted(self._counts(whole[0]))
        found = [*self._stretched(tables, extents), tuple(tables), *((part,) for part in tables)]
        by_length: dict[int, list[Part]] = {}
        for part in (self._with_rule(part, length) for part in rest if part.kind != "table"):
            is_related = part.block or _is_related(part.length, length)
            if part.kind == "integer" or (is_related and part.name not in names):
                by_length.setdefault(part.length, []).append(part)
        for parts in by_length.values():
            found += [tuple(parts), *self._classes(parts, by_shape=True)]
        return [parts for parts in dict.fromkeys(found) if parts]

    def of_integer(self, integer: Part) -> Iterator[Parts]:
        """It may set the length of a new tensor, which a table indexes."""
        yield (integer,)
        tables = [part for part in self.parts if part.kind == "table"]
        yield from ((integer, *one) for one in self._stretched(tables, [integer.length]))

    def _stretched(self, tables: list[Part], extents: list[int]) -> Iterator[Parts]:
        """Each table, as indices below the two shortest of these lengths that hold them, the longer first."""
        for table in tables:
            suitable = [extent for extent in extents if extent >= table.length]
            yield from ((replace(table, extent=extent),) for extent in dict.fromkeys(suitable[1::-1]))

    def _shifted(self, axes: Parts) -> Iterator[Parts]:
        """The same axis of other tensors of that rank, as for padding or for a concatenation."""
        lead, names = axes[0], {axis.name for axis in axes}
        for group in self.groups():
            alike = (
                replace(part, is_shifted=True)
                for part in group
                if (part.axis, len(self.shapes[part.name])) == (lead.axis, len(self.shapes[lead.name]))
            )
            if parts := tuple(part for part in alike if part.name not in names and part.length > 1):
                yield parts

    def _with_rule(self, part: Part, length: int) -> Part:
        """Says how it follows an axis of that length: as a count of blocks, or as a position along it."""
        block = self._block(part, length)
        is_within = part.kind == "integer" and part.length < length and length % part.length > 0
        return replace(part, block=block, is_shifted=is_within and not block)

    def _block(self, part: Part, length: int) -> int:
        """An argument or a power of two for which the part equals `cdiv(length, block)`, or else 0."""
        blocks = sorted(other.length for other in self.parts if other.kind == "integer")
        if part.length == 1 and math.prod(self.shapes.get(part.name, (0,))) != 1:
            return 0
        if part.length > 1 and not _is_related(part.length, length):
            blocks += [2**k for k in range(length.bit_length())]
        fitting = (block for block in blocks if length % block and -(-length // block) == part.length)
        return next(fitting, 0)

    def _with_every_tensor(self, whole: Parts, more: list[Parts]) -> Iterator[Parts]:
        """With the first related axis of each other tensor, as for packed data and its scales."""
        related = {part for parts in more for part in parts if part.kind == "axis"}
        axes = {part.name: part for part in sorted(related, key=self.parts.index, reverse=True)}.values()
        counts = {count for axis in axes for count in self._counts(axis)}
        integers = dict.fromkeys(
            p for parts in more for p in parts if p.kind == "integer" and p.length in counts
        )
        if len(axes) > 1:
            yield (*whole, *axes, *integers)
            yield (*whole, *axes)

    def _classes(self, parts: Iterable[Part], by_shape: bool) -> list[Parts]:
        found: dict[object, list[Part]] = {}
        for part in parts:
            key = (self.shapes[part.name], part.axis) if by_shape and part.kind == "axis" else part
            found.setdefault(key, []).append(part)
        return list(map(tuple, found.values()))

    def _fewer(self, whole: Parts) -> list[Parts]:
        """Its subsets, the largest first. Those in which tensors of one shape stay alike go first."""
        found = list[Parts]()
        for classes in (self._classes(whole, by_shape=True), self._classes(whole, by_shape=False)):
            counts = range(len(classes) - 1, 0 if len(classes) <= _MAX_CLASSES else len(classes) - 3, -1)
            for chosen in (one for count in counts for one in itertools.combinations(classes, count)):
                found.append(tuple(part for part in whole if any(part in one for one in chosen)))
        for place in range(max(len(shape) for shape in self.shapes.values())):
            found.append(tuple(part for part in whole if part.kind != "axis" or part.axis == place))
        return [parts for parts in dict.fromkeys(found) if parts and parts[0].kind == "axis"]


def _repeats(parts: Parts) -> bool:
    """Whether two are axes of one tensor."""
    names = [part.name for part in parts if part.kind == "axis"]
    return len(set(names)) < len(names)


def _is_related(length: int, other: int) -> bool:
    return abs(length - other) == 1 or length % other == 0 or (length > 1 and other % length == 0)
