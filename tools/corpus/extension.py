"""Builds a C++ launcher of the corpus as a PyTorch extension, with the real headers, and calls it."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from labkit import Tensor
from tools.corpus.library import Entry, Library
from wrapcheck import Launcher, LaunchFile

_BINDING = """#include <torch/extension.h>
#include "{file}"
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {{ module.def("launch", &{launcher}); }}
"""


def call(library: Library, entry: Entry, n: int, make: Callable[[Tensor, str], Any]) -> Any:
    """The tensor that it returns, or else its last tensor. A tensor with no description gets the pattern."""
    launcher = LaunchFile.read(library.folder / f"{entry.name}.json").launch(n=n)
    assert isinstance(launcher, Launcher)
    options = library.compiler_options()
    source = library.release.unpacked() / entry.file
    function = _built(source, launcher.name, tuple(options["include_dirs"]), tuple(options["defines"]))
    tensors = {
        name: make(tensor if tensor.described else tensor.holding("pattern"), "torch")
        for name, tensor in launcher.tensors.items()
    }
    result = function(*{**launcher.args, **tensors}.values())
    return [*tensors.values()][-1] if result is None else result


@cache
def _built(source: Path, launcher: str, folders: tuple[Path, ...], defines: tuple[str, ...]) -> Any:
    from torch.utils import cpp_extension  # it imports setuptools, which fails in a process that has run pip

    with tempfile.TemporaryDirectory() as folder:
        binding = Path(folder, "binding.cu")
        binding.write_text(_BINDING.format(file=source, launcher=launcher), encoding="utf-8")
        return cpp_extension.load(
            "entry",
            [str(binding)],
            extra_cuda_cflags=["-O3", *(f"-D{define}" for define in defines)],
            extra_include_paths=list(map(str, folders)),
            build_directory=folder,
        ).launch
