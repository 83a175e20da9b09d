"""The targets for which a kernel's code differs. A verdict must hold for each of them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from wrapcheck.frontend import clang
from wrapcheck.frontend.compiled import Jitted
from wrapcheck.frontend.nvcc import Built
from wrapcheck.frontend.nvrtc import DEFAULT_ARCH
from wrapcheck.frontend.source import Kernel, tokens

_CURRENT = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_OLDER = (72, 70, 61, 60, 53, 52, 50)  # only toolkits before CUDA 13 build these
_WITH_NEW_FEATURES = ("sm_80", "sm_89", "sm_90", "sm_100")
_OF_A_FRAMEWORK = [
    "__NVCC__",
    "CUDA_VERSION=13000",
    "PADDLE_WITH_CUDA",
    "PADDLE_CUDA_FP16",
    "PADDLE_CUDA_BF16",
]
RETIRED = tuple(f"compute_{number}" for number in _OLDER)


def other_targets(kernel: Kernel, arch: str | None) -> Iterator[tuple[Kernel, str]]:
    """The kernel and the target of each build that must be checked beside the first.

    Those are the other targets that a project's build names. For any other source, unless the user has chosen
    a target, there is one for each way in which its own files can expand.
    """
    if isinstance(kernel, Built):
        for target, calls in kernel.others:
            yield replace(kernel, calls=calls, others=()), target
    elif not (arch or kernel.host or kernel.is_ptx or isinstance(kernel, Jitted)):
        yield from ((kernel, target) for target in _differing(kernel) if target != DEFAULT_ARCH)


def first_that_compiles(build: Callable[[str], object], failure: type[Exception]) -> str | None:
    """For a kernel that the default target refuses: the oldest newer target for which `build` succeeds."""

    def compiles(target: str) -> bool:
        try:
            build(target)
        except failure:
            return False
        return True

    if not compiles(_WITH_NEW_FEATURES[-1]):  # most errors have nothing to do with the target
        return None
    return next(filter(compiles, _WITH_NEW_FEATURES))


def needs_target(target: str) -> str:
    return f"This kernel needs a newer GPU than the default target. It compiles with `--arch {target}`."


@lru_cache(maxsize=128)
def _differing(kernel: Kernel) -> list[str]:
    text = _text(kernel)
    if re.search(r"\bNV_(IF|DISPATCH)_\w*TARGET", text):  # those macros are in a header that is not expanded
        return [f"compute_{number}" for number in _CURRENT]
    if "__CUDA_ARCH" not in text:
        return []
    by_text: dict[str, str] = {}
    for number, suffix in [
        *((n, "") for n in (_CURRENT if kernel.framework else (*_CURRENT, *_OLDER))),
        *((n, "a") for n in _CURRENT if n >= 90),
    ]:
        macros = [f"__CUDA_ARCH__={number}0", f"__CUDA_ARCH_LIST__={number}0"]
        macros += _OF_A_FRAMEWORK if kernel.framework else []
        if suffix:
            macros += [f"__CUDA_ARCH_{name}__={number}0" for name in ("SPECIFIC", "FAMILY_SPECIFIC")]
            macros.append(f"__CUDA_ARCH_FEAT_SM{number}_ALL")
        by_text.setdefault(clang.expanded(kernel.using(None, *macros)), f"compute_{number}{suffix}")
    return [target for expanded, target in by_text.items() if expanded]


@lru_cache(maxsize=128)
def differs_under_nvcc(kernel: Kernel) -> bool:
    """Whether a file that is checked as NVRTC reads it would have other code if nvcc built it."""
    if kernel.framework:  # it is compiled as nvcc would
        return False
    if type(kernel) is not Kernel or kernel.is_ptx or not re.search("__NVCC__|__CUDACC_RTC__", _text(kernel)):
        return False
    rtc, nvcc = (
        tokens(clang.expanded(kernel.using(None, macro))) for macro in ("__CUDACC_RTC__", "__NVCC__")
    )
    return rtc != nvcc


def _text(kernel: Kernel) -> str:
    return "\n".join([*kernel.texts.values(), *kernel.defines])
