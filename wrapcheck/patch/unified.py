"""Writes a unified diff that `git apply` takes. It is bytes, since files differ in their encodings."""

import difflib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path


def folder_for(paths: list[Path]) -> Path:
    """Where to apply a diff of these files: here, if they are all below. git takes no `..` in a name."""
    here = Path.cwd().resolve()
    if all(path.is_relative_to(here) for path in paths):
        return here
    return Path(os.path.commonpath([path.parent for path in paths]))


def unified(name: str, before: bytes, after: bytes) -> bytes:
    return b"".join(
        [b"--- %s\n+++ %s\n" % (_label(f"a/{name}"), _label(f"b/{name}")), *_hunks(before, after)]
    )


def _hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    old, new = (io.BytesIO(data).readlines() for data in (before, after))  # as for git, only \n ends a line
    for line in list(difflib.diff_bytes(difflib.unified_diff, old, new))[2:]:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _label(name: str) -> bytes:
    plain = os.fsencode(name)
    if re.fullmatch(rb"[\w./+-]+", plain):
        return plain
    return b'"%s"' % re.sub(rb"[^\w./+ -]", lambda found: b"\\%03o" % ord(found[0]), plain)
