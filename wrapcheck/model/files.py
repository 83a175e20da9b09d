"""Reads text files as people save them, and writes files whole."""

import contextlib
import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from wrapcheck.model.errors import LabkitError

_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "gb18030",
    "cp932",
    "cp1252",
]
_inputs: list[dict[str, str | None]] = []


def read_text(path: str | Path, limit: int) -> str:
    """A text file of at most `limit` bytes, with `\\n` line ends, whatever its encoding."""
    note_input(path)
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise LabkitError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise LabkitError(f"{path} is larger than the limit of {limit:,} bytes")
    text = _decode(data)
    if "\0" in text:
        raise LabkitError(f"{path} is not a text file")
    return tidy(text)


@contextlib.contextmanager
def noting_inputs() -> Iterator[dict[str, str | None]]:
    """Gathers the digest of each file that is read within it, by its absolute path."""
    _inputs.append({})
    try:
        yield _inputs[-1]
    finally:
        _inputs.pop()


def note_input(path: str | Path) -> None:
    """Call it before the file is read, so that a later change cannot pass for what was read."""
    for digests in _inputs:
        if (whole := os.path.join(os.getcwd(), path)) not in digests:
            digests[whole] = digest(whole)


def digest(path: str) -> str | None:
    """None if there is no such file to read."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def tidy(text: str) -> str:
    """Drops what editors add and compilers reject: a BOM, CR, no-break spaces and a DOS end mark."""
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\xa0", " ")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


@lru_cache(maxsize=64)
def _decode(data: bytes) -> str:
    """Valid UTF-8 is read as that. Code is ASCII, so any other wrong guess garbles only comments."""
    import chardet

    guess = chardet.detect(data, max_bytes=max(len(data), 1), include_encodings=_ENCODINGS)
    return data.decode(guess["encoding"] or "utf-8", "replace")


def absolute(path: str | Path) -> Path:
    """The same file. Links keep their names, unless a `..` after one would then lead elsewhere."""
    plain, folder = Path(os.path.abspath(path)), os.path.realpath(Path(path).parent)
    return plain if os.path.realpath(plain.parent) == folder else Path(folder, plain.name)


def write_whole(path: Path, data: bytes) -> None:
    """A reader, or whoever comes after an interrupt, sees all of the old file or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
