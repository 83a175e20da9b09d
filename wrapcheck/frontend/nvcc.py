"""Makes both builds of a project's file with the project's own nvcc."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from wrapcheck import cache as store
from wrapcheck.frontend.commands import AMBIENT, Command, in_order, require_inert
from wrapcheck.frontend.compiled import Compiled, Ptx
from wrapcheck.frontend.names import find_entry
from wrapcheck.frontend.nvrtc import DEBUG_MACRO, target_name, warned_of
from wrapcheck.frontend.source import MAX_PTX_BYTES, Kernel
from wrapcheck.ir.facts import SourceFacts
from wrapcheck.ir.parse import file_name
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable
from wrapcheck.model.files import absolute, read_text
from wrapcheck.model.report import BUILDS, Build

_TICK = 10  # seconds between two lines of progress
_MAX_LOG_LINES = 40
_MACRO = re.compile(r"(?<= )-D\w+(?:=\w+)?(?= )")  # as nvcc writes its own
_FILE = re.compile(r'(\n\s*\.file\s+\d+\s+)"(.*)"')


@dataclass(frozen=True)
class _Call:
    """One build. Its `key` stands for all that goes into it."""

    command: Command
    build: Build
    key: str = ""
    progress: Callable[[str], None] | None = field(default=None, compare=False, repr=False)

    def keyed(self) -> "_Call":
        """The preprocessor's output covers each header, and also which of two with one name is found.

        `nvcc -E` leaves out some macros that a real build has, such as those of sm_90a.
        """
        real, given = (set(_MACRO.findall(self.run("-dryrun", *self.words(p)))) for p in ("-ptx", "-E"))
        lacking = sorted(real - given)
        inputs = [
            repr(self.command),
            SourceFacts().comment(),
            self.build,
            self.run("--version"),
            self.output("-E", *lacking),
            *lacking,
        ]
        return replace(self, key="nvcc-" + hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32])

    def words(self, phase: str) -> list[str]:
        lines = ("-G", f"-U{DEBUG_MACRO}") if self.build == "debug" else ("-lineinfo",)
        return [*self.command.flags, *lines, phase, "-x", "cu", str(self.command.source)]

    def output(self, phase: str, *more: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "output")
            log = self.run(*more, *self.words(phase), "-o", str(path))
            if not path.is_file():
                raise CompileError(
                    f"nvcc wrote nothing for {self.command.source}: one of its flags stops it early"
                )
            if phase != "-ptx":
                return path.read_text("latin-1")
            if path.stat().st_size > MAX_PTX_BYTES:
                raise LabkitError(f"nvcc's PTX is larger than the limit of {MAX_PTX_BYTES:,} bytes")
            return path.read_text("utf-8", "replace") + warned_of(log, self.own_name).comment()

    def own_name(self, file: str) -> str:
        shown = _shown(file, self)
        return "" if Path(shown).is_absolute() else shown

    def run(self, *arguments: str) -> str:
        # The date is fixed so that __TIME__ does not change the key.
        variables = {k: v for k, v in os.environ.items() if k not in AMBIENT} | {"SOURCE_DATE_EPOCH": "0"}
        words, start, log = [self.command.compiler, *arguments], time.monotonic(), None
        try:
            process = subprocess.Popen(
                words,
                cwd=self.command.folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise Unavailable(f"cannot run {words[0]} in {self.command.folder}: {error.strerror}") from None
        with process:
            while log is None:
                try:
                    log = process.communicate(timeout=_TICK)[0].decode(errors="replace")
                except subprocess.TimeoutExpired:
                    self.say(f"still at work after {time.monotonic() - start:.0f} s")
        if process.returncode:
            told = "\n".join(log.strip().splitlines()[:_MAX_LOG_LINES])
            raise CompileError(f"nvcc cannot compile {self.command.source}:\n{told}")
        return log

    def say(self, text: str) -> None:
        if self.progress:
            self.progress(f"nvcc, {self.build} build of {self.command.source.name}: {text}")


@dataclass(frozen=True, kw_only=True)
class Built(Kernel):
    """A kernel in a file that nvcc compiles. Its headers are named from that file's folder."""

    calls: tuple[_Call, ...]
    others: tuple[tuple[str, tuple[_Call, ...]], ...] = ()  # the calls for each other target of the build

    def path_of(self, file: str) -> Path:
        return self.calls[0].command.source.parent / file


def kernel(
    command: Command,
    name: str | None,
    more: Iterable[str],
    arch: str | None,
    progress: Callable[[str], None] | None,
) -> Built:
    """`more` are flags beside the command's own, and `arch` replaces its targets."""
    text, source = read_text(command.source, MAX_PTX_BYTES), command.source
    for word in (str(source), str(command.folder), *(more := tuple(more))):
        require_inert(word, quoted=True)
    command = replace(command, compiler=_find(command))
    targets = [target_name(arch)] if arch else [f"compute_{number}" for number in _numbers(command)]

    def calls(*target: str) -> tuple[_Call, ...]:
        flags = (*command.flags, *more, *(f"-arch={one}" for one in target))
        own = replace(command, flags=flags, targets=())
        return tuple(_Call(own, build, progress=progress).keyed() for build in BUILDS)

    others = tuple((target, calls(target)) for target in targets[:-1])
    return Built(text, name, source.name, calls=calls(*targets[-1:]), others=others)


def _numbers(command: Command) -> tuple[str, ...]:
    """Its targets, with nvcc's own list in place of `all`."""
    if "native" in command.targets:
        raise LabkitError("the target `native` is that of the GPU where it is built: name it with --arch")
    words = {"all", "all-major"}.intersection(command.targets)
    every = re.findall(r"compute_(\d+)", _Call(command, "debug").run("--list-gpu-arch")) if words else []
    listed = (n for n in every if "all" in words or n.endswith("0") or n == every[0])
    return in_order({*command.targets, *listed} - words)


def compiled(kernel: Built) -> Compiled:
    def make(build: Build) -> Ptx:
        text = ptx(kernel, build)
        return Ptx(text, find_entry(kernel, text))

    return Compiled(kernel, BUILDS, make)


def ptx(kernel: Built, build: Build) -> str:
    """That of the whole file."""
    return _ptx(kernel.calls[BUILDS.index(build)])


@lru_cache(maxsize=4)
def _ptx(call: _Call) -> str:
    text = store.read(call.key)
    if text is None:
        call.say("compiling, which can take minutes")
        text = call.output("-ptx")
        if call.keyed() != call:
            raise LabkitError(
                f"{call.command.source} or one of its headers changed while it was checked: try again"
            )
        text = _FILE.sub(lambda line: f'{line[1]}"{_shown(file_name(line[2]), call)}"', text)
        store.write(call.key, text)
    return text


def installed() -> str | None:
    """This machine's nvcc: on PATH, in the CUDA Toolkit, or from NVIDIA's wheel."""
    toolkit = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    homes = [toolkit, *(os.path.join(root, "nvidia", "cu13") for root in sys.path)]
    places = ["nvcc", *(os.path.join(home, "bin", "nvcc") for home in homes)]
    return next(filter(None, map(shutil.which, places)), None)


def _find(command: Command) -> str:
    """The one that the command names, or else this machine's: a database may come from a container."""
    named = command.folder / command.compiler if os.path.dirname(command.compiler) else command.compiler
    found = shutil.which(named) or installed()
    if found is None:
        raise Unavailable(
            "nvcc is not on PATH, nor under CUDA_HOME. It needs no GPU: install NVIDIA's CUDA Toolkit, "
            "or run `python -m pip install nvidia-cuda-nvcc`. It also needs a C++ compiler, such as g++."
        )
    return os.path.abspath(found)


def _shown(file: str, call: _Call) -> str:
    """A project's file goes by its path from the main one: /usr/src/app would pass for the system's."""
    path, home = absolute(call.command.folder / file), call.command.source.parent
    near = [home, *(folder for folder in home.parents if len(folder.parts) > 2)]
    is_own = any(map(path.is_relative_to, near)) and not any(
        (folder / "crt" / "host_defines.h").exists() for folder in path.parents
    )
    return Path(os.path.relpath(path, home) if is_own else path).as_posix()
