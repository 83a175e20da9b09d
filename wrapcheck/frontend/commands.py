"""Reads how a project compiles a file: from flags, or from compile_commands.json."""

import itertools
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import mslex

from wrapcheck.model.errors import LabkitError
from wrapcheck.model.files import absolute, read_text

DATABASE = "compile_commands.json"
MAX_DATABASE_BYTES = 2**28
AMBIENT = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")  # nvcc adds these variables to its arguments
ON_WINDOWS = os.name == "nt"
_MAX_OPTION_FILES = 64


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each of the two builds has its own choice of what to make, where to put it, and how far to optimize.
_DROPPED = _names(
    """-c --compile -dw --device-w -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -E --preprocess
    -ltoir --ltoir -link --link -lib --lib -run --run -shared --shared -dlink --device-link
    -M --generate-dependencies -MM --generate-nonsystem-dependencies -MP --generate-dependency-targets
    -MD --generate-dependencies-with-compile -MMD --generate-nonsystem-dependencies-with-compile
    -G --device-debug -g --debug -lineinfo --generate-line-info -dlto --dlink-time-opt -lto --lto
    -keep --keep -save-temps --save-temps -objtemp --objdir-as-tempdir -src-in-ptx --source-in-ptx
    -dryrun --dryrun -v --verbose -fdevice-syntax-only --fdevice-syntax-only"""
)
_DROPPED_WITH_VALUE = _names(
    """-o --output-file -odir --output-directory -MF --dependency-output -MT --dependency-target-name
    -x --x -dopt --dopt -Ofc --Ofast-compile -Xcicc -code --gpu-code -e --entries -t --threads
    -keep-dir --keep-dir -time --time -Werror --Werror -Xptxas --ptxas-options -Xlinker --linker-options
    -Xnvlink --nvlink-options -Xfatbin -Xarchive --archive-options -l --library -L --library-path"""
)
_ONLY_HEADERS = _names("-M --generate-dependencies -MM --generate-nonsystem-dependencies")
_ARCH = _names("-arch --gpu-architecture")  # of several, nvcc takes the last
_TARGETS = _ARCH | _names("-gencode --generate-code")
_OPTION_FILES = _names("-optf --options-file")
_QUOTED = _names(
    "-D --define-macro -U --undefine-macro -I --include-path -isystem --system-include -include --pre-include"
)
_WITH_VALUE = _QUOTED | _names("-Xcompiler --compiler-options -Xcudafe -ccbin --compiler-bindir")


@dataclass(frozen=True)
class Command:
    """The part of a call of nvcc that says what the source means."""

    compiler: str
    flags: tuple[str, ...]
    targets: tuple[str, ...]  # such as "80" and "90a", the newest last; or "all" or "native"
    folder: Path  # where it runs
    source: Path


def from_flags(flags: str | Iterable[str], source: Path) -> Command:
    words = _split(flags, "the flags for nvcc") if isinstance(flags, str) else list(map(str, flags))
    return _command("nvcc", words, Path.cwd(), absolute(source))


def from_database(database: Path, source: Path) -> Command:
    """That of the very file, by its whole path. Entries that would compile it differently are refused."""
    entries, real = _entries(database), os.path.realpath(source)
    own = [entry for entry in entries if os.path.realpath(entry.file) == real]
    if not own:
        alike = [str(entry.file) for entry in entries if entry.file.name == source.name]
        hint = (
            f"it has {alike[0]}, which is another file" if alike else "check a file that the build compiles"
        )
        raise LabkitError(f"{database} has no entry for {real}: {hint}")
    # A tool that watches the build also lists the host compiler that nvcc starts.
    own = [entry for entry in own if entry.calls_nvcc()] or own
    commands = [command for entry in own for command in entry.commands()]
    first = commands[0]
    for other in commands:
        if replace(other, targets=first.targets) != first:
            odd = sorted(set(first.flags) ^ set(other.flags))
            raise LabkitError(
                f"{database} compiles {source.name} in several ways, which differ in "
                f"{' '.join(odd) or 'their folder, compiler or order'}. Give the flags of one with --nvcc."
            )
    return replace(first, targets=in_order(target for command in commands for target in command.targets))


def cuda_files(database: Path) -> list[Path]:
    """Those that the build gives to nvcc."""
    entries = (e for e in _entries(database) if e.file.suffix == ".cu" or e.calls_nvcc())
    return sorted({Path(os.path.realpath(entry.file)) for entry in entries})


@dataclass(frozen=True)
class _Entry:
    file: Path
    folder: Path
    arguments: Any

    def words(self) -> list[str]:
        given, what = self.arguments, f"the entry for {self.file.name}"
        words = _split(given, what) if isinstance(given, str) else given
        if not (words and isinstance(words, list) and all(isinstance(word, str) for word in words)):
            raise LabkitError(f'{what} needs a "command", or a list of "arguments"')
        return words

    def calls_nvcc(self) -> bool:
        return "nvcc" in str(self.arguments).lower() and bool(list(_nvcc_positions(self.words())))

    def commands(self) -> list[Command]:
        """Each call of nvcc, but for one that only lists headers."""
        words, what = self.words(), f"the entry for {self.file.name}"
        starts = list(_nvcc_positions(words))
        if not starts:
            raise LabkitError(f"{what} calls {words[0]}, not nvcc. Give flags for nvcc with --nvcc.")
        calls = [list(itertools.takewhile(lambda word: word != "&&", words[at:])) for at in starts]
        for at in starts:
            own = itertools.takewhile(lambda word: word != "&&", words[:at][::-1])
            settings = [word for word in words[:at] if word in ("cd", "export")] + [
                w for w in own if "=" in w
            ]
            if settings:
                raise LabkitError(
                    f"{what} has `{settings[0]}` before nvcc, which only a shell can follow: use --nvcc"
                )
        calls = [call for call in calls if _ONLY_HEADERS.isdisjoint(call)] or calls
        return [_command(call[0], call[1:], self.folder, self.file) for call in calls]


def _nvcc_positions(words: list[str]) -> Iterator[int]:
    """Where each command starts nvcc. A program such as ccache may come before it, but no option may."""
    open_to_a_program = True
    for k, (word, after) in enumerate(itertools.pairwise(words)):
        is_nvcc = PureWindowsPath(word).name.lower() in ("nvcc", "nvcc.exe") and "=" not in word
        if word == "&&":
            open_to_a_program = True
        elif word.startswith("-"):
            open_to_a_program = False
        elif open_to_a_program and is_nvcc and after != "&&":
            open_to_a_program = False
            yield k


def _entries(database: Path) -> list[_Entry]:
    path = database / DATABASE if database.is_dir() else database
    text, found = read_text(path, MAX_DATABASE_BYTES), []
    try:
        for entry in json.loads(text):
            folder = Path(os.path.realpath(path.parent / entry["directory"]))
            file = absolute(folder / entry["file"])
            found.append(_Entry(file, folder, entry.get("arguments", entry.get("command"))))
    except (ValueError, RecursionError) as error:
        raise LabkitError(f"{path} cannot be read as JSON: {error}") from None
    except (KeyError, TypeError):
        raise LabkitError(f'{path} must be a list of objects, each with a "directory" and a "file"') from None
    return found


def _command(compiler: str, given: Sequence[str], folder: Path, source: Path) -> Command:
    before, after = (_split(os.environ.get(name, ""), name, by_nvcc=True) for name in AMBIENT)
    flags, targets, arch = list[str](), list[str](), list[str]()
    for name, value in _options([*before, *given, *after], folder):
        if name in _TARGETS:
            (arch if name in _ARCH else targets).append(_target(value or ""))
        elif name in ("-dc", "--device-c"):
            flags.append("-rdc=true")
        elif name not in _DROPPED | _DROPPED_WITH_VALUE and not _is_file(name, folder, source):
            flags += [name] if value is None else [name, value]
            require_inert(name + (value or ""), quoted=name in _QUOTED or name[:2] in _QUOTED)
    return Command(compiler, tuple(flags), in_order([*targets, *arch[-1:]]), folder, source)


def _options(words: list[str], folder: Path) -> Iterator[tuple[str, str | None]]:
    """Each option, with its value if we must know that it has one. Files of options are read in place."""
    files_read = 0
    while words:
        word = words.pop(0)
        name, equals, value = ("-optf", "=", word[1:]) if word.startswith("@") else word.partition("=")
        if name not in _WITH_VALUE | _DROPPED_WITH_VALUE | _TARGETS | _OPTION_FILES:
            yield word, None
            continue
        if not (equals or words):
            raise LabkitError(f"nvcc's option {name} needs a value")
        value = value if equals else words.pop(0)
        if name not in _OPTION_FILES:
            yield name, value
            continue
        for file in reversed(value.split(",")):
            if (files_read := files_read + 1) > _MAX_OPTION_FILES:
                raise LabkitError(f"with {file}, there are more than {_MAX_OPTION_FILES} files of options")
            words[:0] = _split(read_text(folder / file, MAX_DATABASE_BYTES), file, by_nvcc=True)


def _is_file(word: str, folder: Path, source: Path) -> bool:
    """The source, or another that the same call compiles."""
    is_source = word.endswith(".cu") or os.path.realpath(folder / word) == os.path.realpath(source)
    return is_source and not word.startswith("-")


def _target(text: str) -> str:
    number = re.search(r"(?:arch=|^)(?:compute|sm|lto)_(\d+[af]?)\b", text)
    if not number and text not in ("all", "all-major", "native"):
        raise LabkitError(f"{text!r} is not one of nvcc's targets, such as sm_80")
    return number[1] if number else text


def in_order(targets: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(targets), key=lambda target: (int(re.sub(r"\D", "", target) or 0), target)))


def _split(text: str, what: str, by_nvcc: bool = False) -> list[str]:
    """As this platform splits a command; or as nvcc does, to which an apostrophe is no quote."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.quotes = '"' if by_nvcc else words.quotes
    try:
        return mslex.split(text, like_cmd=False, ucrt=True) if ON_WINDOWS else list(words)
    except ValueError as error:
        raise LabkitError(f"{what} cannot be split into words: {error}") from None


def require_inert(word: str, quoted: bool) -> None:
    """nvcc hands its arguments on through a shell of its own: some between double quotes, and some bare."""
    escapes = re.search(r"\\" if word.startswith(("-D", "--define")) else '"', word)
    if re.search("[$`\n\0]", word) or (re.search("[;&|<>]", word) and (escapes or not quoted)):
        raise LabkitError(
            f"{word!r} is refused: nvcc would pass it to a shell, which could run it as a command"
        )
