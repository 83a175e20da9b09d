"""Reads a launch file: JSON5 in which any number may be an expression of named sizes."""

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wrapcheck.model.errors import LabkitError
from wrapcheck.model.expressions import evaluate, formula, whole
from wrapcheck.model.files import note_input, read_text
from wrapcheck.model.launch import UNFILLED, Launch, Launcher, Struct, Tensor
from wrapcheck.model.launch_schema import require_form
from wrapcheck.model.policy import marked_lines

FORMAT = 1
MAX_BYTES = 2**24
BLANK = "?"  # what `labkit init` leaves to be filled in
_MEMBERS = {"args": "argument", "fields": "field", "constants": "constant"}
_MAX_BLANKS = 8  # named in one message
_WORDS = ("inf", "-inf", "nan")


@dataclass(frozen=True)
class LaunchFile:
    content: Mapping[str, Any]
    folder: Path = field(default_factory=Path)  # where its .npy files are

    def __post_init__(self) -> None:
        if blanks := list(_blanks(self.content)):
            more = f", and {len(blanks) - _MAX_BLANKS} more" if len(blanks) > _MAX_BLANKS else ""
            raise LabkitError(
                f'fill in each "{BLANK}" of the launch: {", ".join(blanks[:_MAX_BLANKS])}{more}'
            )
        if isinstance(self.content, Mapping) and "launcher" in self.content:
            if clash := [
                key for key in ("kernel", "grid", "block", "shared", "constants") if key in self.content
            ]:
                raise LabkitError(
                    f'the launch has a "launcher", which chooses its own "{clash[0]}": drop one'
                )
            require_form(self.content, "launcher", "the launch")
        else:
            require_form(self.content, "kernel", "the launch")
        if self.content.get("format", FORMAT) != FORMAT:
            raise LabkitError(f"the launch has format {self.content['format']!r}; this labkit reads {FORMAT}")
        if unknown := [name for name in self.vary if name not in self.content.get("sizes", {})]:
            raise LabkitError(f'"vary" is {unknown[0]!r}, which is not one of the launch\'s "sizes"')
        if self.vary[1:] and "limit" in self.content:
            raise LabkitError('"limit" is of one size, but "vary" names several')
        if not self.vary and (bounds := [key for key in ("from", "up_to", "limit") if key in self.content]):
            raise LabkitError(f'"{bounds[0]}" is of the size that is searched: name that in "vary"')

    @classmethod
    def read(cls, path: str | Path) -> "LaunchFile":
        text = read_text(path, MAX_BYTES)
        try:
            content = _parsed(text)
        except (RecursionError, ValueError) as error:
            raise LabkitError(f"{path} is not JSON: {error}".replace("<string>:", "line ")) from None
        return cls(content, Path(path).parent)

    @property
    def kernel(self) -> str | None:
        return self.content.get("kernel")

    @property
    def vary(self) -> tuple[str, ...]:
        return size_names(self.content.get("vary"), '"vary"')

    @property
    def allow_unproved(self) -> Any:
        return self.content.get("allow_unproved", False)

    @property
    def wraps(self) -> frozenset[tuple[str, int]]:
        return marked_lines(self.content.get("wraps", ()))

    def bounds(self, given: Mapping[str, Any]) -> tuple[int | None, int | None, int | None]:
        """Those of its search: "from", "up_to" and "limit". They may use the sizes before those."""
        sizes = self.sizes(given)
        sizes = dict(itertools.takewhile(lambda size: size[0] not in self.vary, sizes.items()))
        bottom, top, limit = (
            whole(self.content[key], f'"{key}"', sizes) if key in self.content else None
            for key in ("from", "up_to", "limit")
        )
        if limit is not None and not max(bottom or 1, 1) <= limit <= (top or limit):
            raise LabkitError(f'"limit" is {limit:,}, which is outside the sizes that are searched')
        return bottom, top, limit

    def sizes(self, given: Mapping[str, Any]) -> dict[str, int]:
        """Each size, with `given` in place of the file's. A size may use those before it."""
        declared = self.content.get("sizes", {})
        if unknown := given.keys() - declared.keys():
            has = f"it has {', '.join(declared)}" if declared else 'add one, as in "sizes": {"n": 1000}'
            raise LabkitError(f"the launch has no size called {min(unknown)!r}: {has}")
        sizes: dict[str, int] = {}
        for name, value in declared.items():
            sizes[name] = whole(given.get(name, value), f"size {name}", sizes)
        return sizes

    def launch(self, **given: Any) -> Launch | Launcher:
        sizes, content = self.sizes(given), self.content
        if "launcher" in content:
            args = self._members(content["args"], "args", sizes, typed=False)
            return Launcher(content["launcher"], args, content.get("arrays"))
        grid, block = (_wholes(content[key], key, sizes) for key in ("grid", "block"))
        args = self._members(content["args"], "args", sizes, typed=False)
        constants = self._members(content.get("constants", []), "constants", sizes, typed=True)
        return Launch(grid, block, args, whole(content.get("shared", 0), "shared", sizes), constants)

    def _members(self, entries: Any, what: str, sizes: dict[str, int], typed: bool) -> dict[str, Any]:
        """The arguments; or a struct's fields, whose numbers need a dtype."""
        members: dict[str, Any] = {}
        for number, entry in enumerate(entries, 1):
            name = entry.get("name") if isinstance(entry, Mapping) else None
            if not isinstance(name, str):
                raise LabkitError(f'entry {number} of "{what}" must be an object with a "name"')
            if name in members:
                raise LabkitError(f'"{what}" has two entries called {name!r}')
            try:
                members[name] = self._member(entry, sizes, typed)
            except LabkitError as error:
                raise type(error)(f"{_MEMBERS[what]} {name!r}: {error}") from None
        return members

    def _member(self, entry: Mapping[str, Any], sizes: dict[str, int], typed: bool) -> Any:
        if "fields" in entry:
            require_form(entry, "struct", "a struct")
            return Struct(self._members(entry["fields"], "fields", sizes, typed=True))
        if "text" in entry:
            require_form(entry, "text", "a text")
            return entry["text"]
        if "value" in entry:
            require_form(entry, "scalar", "a scalar")
            value = _numbers(entry["value"], sizes)
            if not typed or value is None:
                return value
            if "dtype" not in entry:
                raise LabkitError('a scalar needs "dtype"')
            return entry["dtype"], value
        if "shape" not in entry:
            raise LabkitError('it needs a "shape" (a tensor), a "value" (a scalar) or "fields" (a struct)')
        require_form(entry, "tensor", "a tensor")
        chosen = entry.get("set", {})
        fill = self._fill(entry["fill"], sizes) if "fill" in entry else UNFILLED
        pairs = [
            (whole(at, "an index in set", sizes), _numbers(value, sizes)) for at, value in chosen.items()
        ]
        return Tensor(
            _wholes(entry["shape"], "shape", sizes),
            entry["dtype"],
            fill,
            pairs,
            whole(entry.get("offset", 0), "offset", sizes),
            written=entry.get("written", False),
            range=_numbers(entry.get("range"), sizes),
            strides=tuple(_wholes(entry["strides"], "strides", sizes)) if "strides" in entry else None,
        )

    def _fill(self, fill: Any, sizes: dict[str, int]) -> Any:
        if not isinstance(fill, str) or fill in _WORDS:
            return _numbers(fill, sizes)
        if fill in ("zeros", "arange", "pattern"):
            return fill
        if fill.endswith(".npy"):
            return _array(self.folder / fill)
        if fill.isidentifier() and fill not in (*sizes, "i"):
            raise LabkitError(
                f"unknown fill {fill!r}: use a number, zeros, arange, pattern or a formula of i"
            )
        return formula(fill, sizes)


def _parsed(text: str) -> Any:
    """json5 is hundreds of times slower, and the long lists that programs write are plain JSON."""
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=_no_repeats)
    import json5

    return json5.loads(text, object_pairs_hook=_no_repeats)


def size_names(given: Any, what: str) -> tuple[str, ...]:
    """From None, one name, or several."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if given is not None and not all(isinstance(name, str) for name in names):
        raise LabkitError(f"{what} must be a name, in quotes, or a list of names")
    return tuple(dict.fromkeys(name for name in names if name))


def _blanks(content: Any) -> Iterator[str]:
    """The place of each, such as `x.shape`."""
    stack: list[tuple[Any, tuple[str, ...]]] = [(content, ())]
    while stack:
        value, path = stack.pop()
        if isinstance(value, str) and value == BLANK:
            yield ".".join(path)
        elif isinstance(value, list | tuple):
            stack += ((item, path) for item in value[::-1] if not isinstance(item, int | float))
        elif isinstance(value, Mapping):
            if "name" in value:
                path += (str(value["name"]),)
            inner = (
                (v, path + ((str(k),) if k not in _MEMBERS else ()))
                for k, v in value.items()
                if k != "comment"
            )
            stack += reversed(list(inner))


def _array(path: Path) -> Any:
    note_input(path)
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise LabkitError(f"cannot read {path} as a NumPy array: {error}") from None


def _wholes(value: Any, what: str, sizes: dict[str, int]) -> list[int]:
    return [whole(item, what, sizes) for item in (value if isinstance(value, list | tuple) else [value])]


def _numbers(value: Any, sizes: dict[str, int]) -> Any:
    if isinstance(value, list | tuple):
        return [_numbers(item, sizes) for item in value]
    if isinstance(value, str):
        return float(value) if value in _WORDS else evaluate(value, sizes)
    return value


def _no_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise LabkitError(f'the key "{key}" appears twice in one object')
        found[key] = value
    return found
