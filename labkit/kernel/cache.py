"""Where compiled PTX is kept. A cache that is read-only, corrupt or shared only costs a compilation."""

import contextlib
import gzip
import os
import uuid
import zipfile
import zlib
from functools import cache
from pathlib import Path

import platformdirs

# The PTX of every source in the lessons, by key: they run without NVRTC, and alike on every machine.
SHIPPED = Path(__file__).with_name("shipped.zip")


def folder() -> Path:
    return Path(os.environ.get("LABKIT_CACHE") or platformdirs.user_cache_dir("labkit", appauthor=False))


def read(key: str) -> str | None:
    try:
        return gzip.decompress((folder() / f"{key}.gz").read_bytes()).decode() or None
    except (OSError, EOFError, zlib.error, UnicodeDecodeError):  # gzip's checksum catches damage
        return None


def write(key: str, text: str, into: Path | None = None) -> None:
    into = into or folder()
    draft = into / f"{uuid.uuid4().hex}.tmp"
    with contextlib.suppress(OSError):
        into.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(gzip.compress(text.encode(), compresslevel=1))
            draft.replace(into / f"{key}.gz")  # a reader sees the whole file or none of it
        finally:
            draft.unlink(missing_ok=True)


def shipped(key: str) -> str | None:
    archive = _archive()
    try:
        return archive.read(key).decode() if archive else None
    except KeyError:
        return None


def note_use(key: str, text: str) -> None:
    """With LABKIT_COLLECT set to a folder, copies there all PTX that is used: the input of `SHIPPED`."""
    if collection := os.environ.get("LABKIT_COLLECT"):
        write(key, text, Path(collection))


@cache
def _archive() -> zipfile.ZipFile | None:
    return zipfile.ZipFile(SHIPPED) if SHIPPED.exists() else None
