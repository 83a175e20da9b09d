"""Turns what a user names as the kernel into code that can be checked."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from wrapcheck.capture import Script
from wrapcheck.frontend import Kernel, commands
from wrapcheck.frontend import nvcc as compiler
from wrapcheck.model.errors import LabkitError

PathLike = str | os.PathLike[str]


def path_of(kernel: Any) -> Path | None:
    is_path = isinstance(kernel, os.PathLike) or (isinstance(kernel, str) and not set(kernel) & set("\n{;"))
    return Path(kernel) if is_path else None


def is_python(kernel: Any) -> bool:
    is_file = isinstance(kernel, str | os.PathLike) and str(kernel).lower().endswith(".py")
    return is_file or (callable(kernel) and type(kernel).__name__ != "RawKernel")


def script_of(kernel: Any, backend: str, has_flags: bool) -> Script:
    if type(kernel).__module__.startswith("triton"):
        raise LabkitError("give the function that launches this Triton kernel, or use `labkit.checking`")
    if backend == "gpu":
        raise LabkitError("a Python launcher is only simulated: on a GPU, simply run it")
    if has_flags:
        raise LabkitError("Python code chooses its own kernels, compiler, defines and include folders")
    return Script(kernel if callable(kernel) else Path(kernel))


def folders_of(include_dirs: Any) -> list[Path]:
    return list(map(Path, [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs))


def kernel_of(
    kernel: Any,
    name: str | None,
    defines: Any = (),
    include_dirs: Any = (),
    nvcc: str | Iterable[str] | None = None,
    compile_commands: PathLike | None = None,
    arch: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> Kernel:
    if isinstance(defines, Mapping):
        defines = [key if value is None else f"{key}={value}" for key, value in defines.items()]
    defines = [defines] if isinstance(defines, str) else list(defines)
    path, folders = path_of(kernel), folders_of(include_dirs)
    if nvcc is not None and compile_commands is not None:
        raise LabkitError("give either flags for nvcc or a compile_commands.json, not both")
    if nvcc is not None or compile_commands is not None:
        if path is None or path.suffix.lower() == ".ptx":
            raise LabkitError("nvcc needs the path of a CUDA source file")
        if compile_commands is None:
            command = commands.from_flags(nvcc or "", path)
        else:
            command = commands.from_database(Path(compile_commands), path)
        more = [*(f"-D{define}" for define in defines), *(f"-I{folder.absolute()}" for folder in folders)]
        return compiler.kernel(command, name, more, arch, progress)
    if path:
        return Kernel.from_file(path, name, defines=defines, include_dirs=folders)
    if isinstance(kernel, str):
        file = "kernel.ptx" if "\n.address_size" in kernel else "kernel.cu"
        return Kernel.from_text(kernel, name, file=file, defines=defines, include_dirs=[*folders, Path()])
    if type(kernel).__name__ != "RawKernel":
        raise LabkitError(
            f"kernel must be CUDA source, a path or a cupy.RawKernel, not a {type(kernel).__name__}"
        )
    if defines or folders:
        raise LabkitError("a RawKernel brings its own defines and include folders, in its options")
    from wrapcheck import gpu

    return gpu.from_raw_kernel(kernel)
