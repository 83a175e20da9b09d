"""A kernel's source, with every header of its own, as one value."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from wrapcheck.frontend import libraries
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import read_text, tidy

MAX_SOURCE_BYTES = 2**20  # a .cu file or one header
MAX_PTX_BYTES = 2**28
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.MULTILINE)
_DIRECTIVE = re.compile(r"#[ \t]*(?:include|define|if|elif)\b(?:\\\n|.)*")
_FILE_NAME = re.compile(r'([<"])([^<>"\n]+)[>"]')
_NOT_UTF8 = re.compile("[\ud800-\udfff]")  # how Python holds such bytes of a name or an argument
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_LAYOUT = re.compile(rf"""(?:{_COMMENT}|[ \t\n])+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\w+|\S', re.DOTALL)


@dataclass(frozen=True)
class Kernel:
    """One `__global__` function, or with `host` an ordinary one. Build it with `from_text` or `from_file`."""

    source: str  # CUDA C++, or PTX if `file` ends in .ptx
    name: str | None = None  # may be a template-id such as "scale<float>"; None: the file's only kernel
    file: str = "kernel.cu"
    defines: tuple[str, ...] = ()  # "NAME" or "NAME=VALUE"
    headers: tuple[tuple[str, str], ...] = ()  # (name as included, text)
    host: bool = False
    launched: tuple[str, str] | None = None  # the launcher that starts it, and its symbol there
    dtypes: tuple[str, ...] = ()  # for which PyTorch's dispatch macros compile their bodies, beside float32

    @classmethod
    def from_text(
        cls,
        source: str,
        name: str | None = None,
        *,
        file: str = "kernel.cu",
        defines: Iterable[str] | Mapping[str, Any] = (),
        include_dirs: Iterable[str | PathLike[str]] = (),
    ) -> "Kernel":
        file = _NOT_UTF8.sub("\ufffd", file)
        limit = MAX_PTX_BYTES if file.lower().endswith(".ptx") else MAX_SOURCE_BYTES
        if len(source) > limit:
            raise LabkitError(f"{file} is larger than the limit of {limit:,} bytes")
        if isinstance(defines, Mapping):
            defines = [key if value is None else f"{key}={value}" for key, value in defines.items()]
        defines = tuple(defines)
        if garbled := next(filter(_NOT_UTF8.search, (name or "", *defines)), None):
            raise LabkitError(f"{garbled!r} is not UTF-8 text")
        folders = [Path(folder) for folder in include_dirs]
        for folder in folders:
            if not folder.is_dir():
                raise LabkitError(f"the include folder {folder} does not exist")
        source = tidy(source)
        headers: dict[str, str] = {}
        macros = "".join(f"#define {define}\n" for define in defines)
        _gather(macros + source if limit == MAX_SOURCE_BYTES else "", folders, [], headers, set())
        if libraries.framework_among(_includes([source, *headers.values()])) == "paddle":
            basics = "".join(f"#include <{name}>\n" for name in libraries.PADDLE_BASICS)
            _gather(basics, folders, [], headers, set())
        if ('"', file) not in INCLUDE.findall(source) and headers.get(file) == source:
            del headers[file]  # a macro only names this very file
        return cls(source, name, file, defines, tuple(sorted(headers.items())))

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        name: str | None = None,
        *,
        defines: Iterable[str] | Mapping[str, Any] = (),
        include_dirs: Iterable[str | PathLike[str]] = (),
    ) -> "Kernel":
        path = Path(path)
        source = read_text(path, MAX_PTX_BYTES if path.suffix.lower() == ".ptx" else MAX_SOURCE_BYTES)
        folders = [path.parent, *include_dirs]
        return cls.from_text(source, name, file=path.name, defines=defines, include_dirs=folders)

    def using(self, name: str | None, *defines: str) -> "Kernel":
        """Another kernel of the same file, with more defines."""
        return replace(self, name=name, defines=self.defines + defines, host=False)

    def function(self, name: str) -> "Kernel":
        """A host function of the same file: a launcher, or a CPU loop."""
        return replace(self, name=name, host=True)

    def with_texts(self, texts: Mapping[str, str]) -> "Kernel":
        """With another text for each of its files."""
        headers = tuple((name, texts[name]) for name, _ in self.headers)
        return replace(self, source=texts[self.file], headers=headers)

    def path_of(self, file: str) -> Path:
        """Where a file that its PTX names may be read."""
        return Path(file)

    @property
    def is_ptx(self) -> bool:
        return self.file.lower().endswith(".ptx")

    @property
    def includes(self) -> set[str]:
        """The names of the headers that its files include."""
        return _includes(self.texts.values())

    @property
    def framework(self) -> str | None:
        """Either "torch" or "paddle", if it includes their headers."""
        return None if self.is_ptx else libraries.framework_among(self.includes)

    @property
    def texts(self) -> dict[str, str]:
        """File name to text, the main file first."""
        return {self.file: self.source} | dict(self.headers)


@dataclass(frozen=True)
class Embedded(Kernel):
    """The text of a RawKernel. If it was found in a Python file, `#line` gives it the lines of that."""

    flags: tuple[str, ...] = ()  # for NVRTC
    whole: str = ""  # that file


def shown_name(path: str) -> str:
    """What a report calls a Python file. A notebook's cell has a path, but no file."""
    return Path(path).name.replace('"', "'") if Path(path).is_file() else "cell"


def tokens(source: str) -> list[str]:
    """What is left of source when comments and layout are set aside."""
    return [token for token in _TOKEN.findall(source) if not token.startswith(("//", "/*")) and token != "\\"]


def without_layout(source: str) -> str:
    """With no comments, no blank lines, and one space for each run of spaces. Strings stay as they are."""

    def plain(part: re.Match[str]) -> str:
        if part[0][0] in "\"'":
            return part[0]
        return "\n" if "\n" in re.sub(_COMMENT, "", part[0], flags=re.DOTALL) else " "

    return _LAYOUT.sub(plain, source).strip(" \n")


def _includes(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _included_by(text)}


@lru_cache(maxsize=1024)
def _included_by(text: str) -> list[str]:
    return [name for _, name in INCLUDE.findall(text)]


def _gather(
    text: str, folders: list[Path], beside: list[Path], found: dict[str, str], seen: set[Path]
) -> None:
    """Reads the headers that `text` may include, so that they get the same decoding and are part of its key.

    A macro or `__has_include` can name one too. NVRTC looks in the working folder by itself, so we do too.
    """
    for bracket, name in (named for line in _DIRECTIVE.findall(text) for named in _FILE_NAME.findall(line)):
        places = [*beside, *folders, Path()] if bracket == '"' else folders
        path = next((folder / name for folder in places if os.path.isfile(folder / name)), None)
        if path is None or libraries.is_of_a_framework(name):
            continue
        try:
            header = read_text(path, MAX_SOURCE_BYTES)
        except LabkitError:
            if (bracket, name) in INCLUDE.findall(text):
                raise
            continue  # a macro may also name a file of data
        if found.setdefault(name, header) != header:
            raise LabkitError(f"two different headers are both included as {name!r}: rename one")
        if path.resolve() not in seen:
            seen.add(path.resolve())
            _gather(header, folders, [path.parent], found, seen)
