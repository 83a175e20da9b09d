"""A source file as it is saved, so that a patch changes no byte but those that it means to."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wrapcheck.model.files import tidy
from wrapcheck.patch.edit import Span

# With these names, a byte order mark stays in the text.
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "gb18030", "cp932", "cp1252")
_KEEP = "surrogateescape"
_NO_CODE = re.compile(rb"\A\xef\xbb\xbf|\xc2\xa0|\x1a")  # what `tidy` drops


@dataclass(frozen=True)
class Source:
    name: str  # in a report
    path: Path | None  # None if the source was given as text
    data: bytes
    encoding: str = "utf-8"

    @classmethod
    def find(cls, name: str, shown: str, paths: Iterable[Path]) -> "Source | None":
        """A report gives a file no path. Of those that were read, it is the one with its name and text."""
        base = re.sub(r" \(\d+\)$", "", Path(name).name)
        for path in (path for path in paths if path.name == base and path.is_file()):
            data = path.read_bytes()
            for encoding in _ENCODINGS:
                with contextlib.suppress(UnicodeError):
                    source = cls(name, path.resolve(), data, encoding)
                    is_it = tidy(data.decode(encoding, "replace")).rstrip() == tidy(shown).rstrip()
                    if is_it and source.edited(()) == data:
                        return source
        return None

    @cached_property
    def _utf8(self) -> bytes:
        return self.data.decode(self.encoding, _KEEP).encode("utf-8", _KEEP)

    @cached_property
    def code(self) -> bytes:
        """For a parser: in UTF-8, with the lines that a report has. A Span counts these bytes."""
        code = _NO_CODE.sub(lambda found: b"\f" * len(found[0]), self._utf8)
        code = re.sub(rb"\r(?!\r*\n)", b"\n", code)
        code = re.sub(rb"\r(?=\r+\n)", b" ", code)
        return code.decode("utf-8", _KEEP).encode("utf-8", "replace")

    def edited(self, spans: Iterable[Span]) -> bytes:
        text = self._utf8
        for span in sorted({span for span in spans if span.file == self.name}, reverse=True):
            text = text[: span.start] + span.text.encode() + text[span.stop :]
        return text.decode("utf-8", _KEEP).encode(self.encoding, _KEEP)
