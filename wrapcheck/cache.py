"""Where compiled PTX is kept. A cache that is read-only, corrupt or shared only costs a compilation."""

import contextlib
import gzip
import os
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

from wrapcheck.model.files import write_whole

_archives: list[Path] = []


def cache_folder() -> Path:
    return Path(os.environ.get("LABKIT_CACHE") or platformdirs.user_cache_dir("labkit", appauthor=False))


def read(key: str) -> str | None:
    try:
        return gzip.decompress((cache_folder() / f"{key}.gz").read_bytes()).decode() or None
    except (OSError, EOFError, zlib.error, UnicodeDecodeError):  # gzip's checksum catches damage
        return None


def write(key: str, text: str, into: Path | None = None) -> None:
    with contextlib.suppress(OSError):
        write_whole((into or cache_folder()) / f"{key}.gz", gzip.compress(text.encode(), compresslevel=1))


def write_file(key: str, data: bytes) -> None:
    """For what another program must read from the disk. Its checksum is kept beside it."""
    with contextlib.suppress(OSError):
        write_whole(cache_folder() / f"{key}.bin", data)
        write(key, str(zlib.crc32(data)))


def intact_file(key: str) -> Path | None:
    path = cache_folder() / f"{key}.bin"
    with contextlib.suppress(OSError):
        if read(key) == str(zlib.crc32(path.read_bytes())):
            return path
    return None


def use_archive(path: Path) -> None:
    """Takes PTX from this zip file, by key, ahead of any compiler: so it is alike on every machine."""
    _archives.append(path)


def shipped(key: str) -> str | None:
    for archive in filter(None, map(_open, _archives)):
        with contextlib.suppress(KeyError):
            return archive.read(key).decode()
    return None


def fetch(key: str, compiler: Callable[[], str], make: Callable[[], str]) -> str:
    """From an archive, else from the cache, else from `make`. `compiler` gives that compiler's fingerprint.

    With LABKIT_COLLECT set to a folder, all that is fetched is copied there: what an archive is made of.
    """
    text = shipped(key)
    if text is None:
        local_key = f"{key}-{compiler()}"
        text = read(local_key)
        if text is None:
            write(local_key, text := make())
    if collection := os.environ.get("LABKIT_COLLECT"):
        write(key, text, Path(collection))
    return text


@cache
def _open(path: Path) -> zipfile.ZipFile | None:
    return zipfile.ZipFile(path) if path.exists() else None
