"""Reads text files as people save them, and writes files whole."""

import os
import re
import uuid
from functools import lru_cache
from pathlib import Path

from wrapcheck.model.errors import LabkitError

# Code is ASCII, which each of these keeps or pads with zeros: a wrong guess can garble only comments.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252", "latin_1"]


def read_text(path: str | Path, limit: int) -> str:
    """A text file of at most `limit` bytes, with `\\n` line ends, whatever its encoding."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise LabkitError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise LabkitError(f"{path} is larger than the limit of {limit:,} bytes")
    text = _decode(data)
    if text is None or "\0" in text:
        raise LabkitError(f"{path} is not a text file")
    return tidy(text)


def tidy(text: str) -> str:
    """Drops what editors add and compilers iteration on: a BOM, CR, no-break spaces and a DOS end mark."""
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\xa0", " ")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


@lru_cache(maxsize=64)
def _decode(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    guess = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    return None if guess is None else str(guess)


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
