"""Source to PTX: from the package if it ships there, else from the cache, else from NVRTC."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

from labkit.errors import LabkitError
from labkit.kernel import cache, nvrtc
from labkit.kernel.source import Kernel

DEFAULT_ARCH = "compute_75"


@dataclass(frozen=True)
class Ptx:
    text: str
    entry: str  # the kernel's symbol

    @property
    def arch(self) -> str:
        target = re.search(r"^\s*\.target\s+sm_(\w+)", self.text, re.MULTILINE)
        return f"compute_{target[1]}" if target else ""

    @property
    def compiler(self) -> str:
        """The release that wrote it, such as "13.0"."""
        release = re.search(r"release (\d+\.\d+)", self.text[:1000])
        return release[1] if release else ""


def options(kernel: Kernel, debug: bool) -> list[str]:
    """NVRTC's flags for one build, apart from the target and the include folders. CuPy sets -ftz too."""
    build = "-G" if debug else "-lineinfo"
    return ["--std=c++17", "-ftz=true", build, *(f"-D{define}" for define in kernel.defines)]


@lru_cache(maxsize=128)
def compile_kernel(kernel: Kernel, debug: bool, arch: str | None = None) -> Ptx:
    """The PTX of one build. A .ptx file is its own build, whatever is asked for."""
    if kernel.is_ptx:
        return Ptx(kernel.source, _entry(kernel, kernel.source))
    is_template = "<" in (kernel.name or "")  # else one compilation serves all of the file's kernels
    symbol, text = _ptx(kernel if is_template else replace(kernel, name=None), debug, arch)
    return Ptx(text, symbol or _entry(kernel, text))


def _ptx(kernel: Kernel, debug: bool, arch: str | None) -> tuple[str, str]:
    """The symbol of the template that `kernel` names, if any, and the PTX."""
    flags = [*options(kernel, debug), f"--gpu-architecture={_arch(arch or DEFAULT_ARCH)}"]
    key = hashlib.sha256(json.dumps([asdict(kernel), flags]).encode()).hexdigest()[:32]
    stored = cache.shipped(key)
    if stored is None:
        local_key = f"{key}-{nvrtc.fingerprint()}"
        stored = cache.read(local_key)
        if stored is None:
            stored = "\n".join(nvrtc.compile_source(kernel, flags))
            cache.write(local_key, stored)
    cache.note_use(key, stored)
    symbol, _, text = stored.partition("\n")
    return symbol, text


def _arch(arch: str) -> str:
    number = re.fullmatch(r"(?:compute_|sm_)?(\d+)\.?(\d[af]?)", arch)
    if not number:
        raise LabkitError(f"unknown target {arch!r}: write it as compute_75, sm_90 or 100")
    return f"compute_{number[1]}{number[2]}"


def _entry(kernel: Kernel, text: str) -> str:
    symbols = re.findall(r"\.entry\s+([\w$]+)", text)
    if kernel.name in symbols:
        return str(kernel.name)
    wanted = (kernel.name or "").partition("<")[0]
    found = [s for s in symbols if not wanted or f"::{_plain_name(s)}".endswith(f"::{wanted}")]
    if len(found) == 1:
        return found[0]
    if not symbols and kernel.is_ptx:
        raise LabkitError(f"{kernel.file} is not PTX, or has no kernel: there is no `.entry` in it")
    if not symbols:
        raise LabkitError(
            f"{kernel.file} has no kernel. If it is a template, name it with its arguments, "
            f"such as {wanted or 'scale'}<float>"
        )
    if found:
        names = found if wanted else [_plain_name(symbol) for symbol in found]
        raise LabkitError(f"{kernel.file} has several kernels; name one of: {', '.join(names)}")
    names = [_plain_name(symbol) for symbol in symbols]
    raise LabkitError(f"{kernel.file} has no kernel named {kernel.name!r}; it has: {', '.join(names)}")


def _plain_name(symbol: str) -> str:
    """`_ZN2ns5scaleEPf` is `ns::scale`: a mangled name starts with its parts, each after its length."""
    prefix = re.match(r"_ZN?L?", symbol)
    if not prefix:
        return symbol
    rest, parts = symbol[prefix.end() :], []
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if "N" in prefix[0] else ""
    return "::".join(parts) or symbol
