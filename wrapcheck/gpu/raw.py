"""A Kernel as a cupy.RawKernel, and back; and its launch."""

import hashlib
import re
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from wrapcheck import cache
from wrapcheck.frontend import Built, Kernel, integers, nvidia_ptx, nvrtc, sides
from wrapcheck.frontend.source import Embedded
from wrapcheck.gpu.card import call, device, require
from wrapcheck.job import Job
from wrapcheck.model.binding import Memset
from wrapcheck.model.errors import CompileError, LabkitError, Unavailable
from wrapcheck.model.files import write_whole
from wrapcheck.model.report import Build

DEFAULT_SHARED = 48 * 1024  # a kernel must opt in to more shared memory than this
_OPTIONS = {
    **{
        "-D": "-D",
        "--define-macro": "-D",
        "-U": "-U",
        "--undefine-macro": "-U",
        "-std": "-std",
        "--std": "-std",
    },
    **{"-I": "-I", "--include-path": "-I", "-include": "-include", "--pre-include": "-include"},
}
_sources: dict[tuple[object, ...], Kernel] = {}  # of what was made for CuPy here, by code, options and name


@lru_cache(maxsize=128)
def raw_kernel(kernel: Kernel, debug: bool = False) -> Any:
    """One build, from the text and flags that the simulator uses. A .ptx file needs a GPU."""
    try:
        import cupy
    except ImportError as error:
        require()
        raise Unavailable(f"CuPy is installed but does not load: {error}") from error
    card = device()
    build: Build = "debug" if debug else "optimized"
    ptx = nvidia_ptx(kernel, build, card.arch if card else None)
    entry = ptx.entry
    if kernel.is_ptx or isinstance(kernel, Built):
        require()
        path = _folder({"kernel.ptx": ptx.text}) / "kernel.ptx"
        return cupy.RawModule(path=str(path)).get_function(entry)
    code, flags = raw_input(kernel, build)
    if "_GLOBAL__N" not in entry:
        expressions = (kernel.name,) if "<" in (kernel.name or "") else None
        _sources[code, flags, entry] = kernel
        return _raw(code=code, name=entry, options=flags, name_expressions=expressions)
    # An anonymous namespace's symbol depends on the file's name, which CuPy chooses.
    if kernel.name is None:
        raise LabkitError(f"the kernel in {kernel.file} is in an anonymous namespace: give its name")
    require()
    return cupy.RawModule(code=code, options=flags, name_expressions=[kernel.name]).get_function(kernel.name)


def raw_input(kernel: Kernel, build: Build = "optimized") -> tuple[str, tuple[str, ...]]:
    """The code and the options to give CuPy. NVRTC takes no host code, so that is left out."""
    import cupy

    code, headers = _contained(sides.device_side(kernel))
    folders = [_folder({integers.NAME: integers.header(kernel), **headers}), nvrtc.STAND_INS]
    if nvrtc.version() == "{}.{}".format(*cupy.cuda.nvrtc.getVersion()):  # else CuPy's own CUDA headers
        folders += nvrtc.include_dirs()[1:]
    own = [flag for flag in nvrtc.options(kernel, build) if not flag.startswith("-ftz")]  # CuPy adds that one
    flags = (*own, nvrtc.PRE_INCLUDE, *(f"-I{folder}" for folder in folders))
    _sources[code, flags, None] = kernel
    return code, flags


def _raw(**state: Any) -> Any:
    import cupy

    raw = cupy.RawKernel("", "")
    raw.__setstate__(raw.__getstate__() | state)
    return raw


def function_of(module: Any, name: str) -> Any:
    """`RawModule.get_function` with no GPU. The kernel also works on one."""
    kept = ("code", "file_path", "options", "backend", "name_expressions", "enable_cooperative_groups")
    state = {key: getattr(module, key) for key in kept}
    if name in (module.name_expressions or ()):
        name = nvidia_ptx(from_raw_kernel(_raw(name=name, **state)), "optimized").entry
    return _raw(name=name, **state)


def from_raw_kernel(raw: Any) -> Kernel:
    """The source and name of a cupy.RawKernel, with the options that change what its text means."""
    import cupy

    state = raw.__getstate__()
    if made_from := _sources.get((raw.code, raw.options, raw.name)):
        return made_from
    if made_from := _sources.get((raw.code, raw.options, None)):
        return made_from.using(raw.name)
    if raw.code is None:
        if not state["file_path"].lower().endswith(".ptx"):
            raise LabkitError(f"{state['file_path']} is machine code: labkit needs CUDA source or PTX")
        return Kernel.from_file(state["file_path"], raw.name)
    values: dict[str, list[str]] = {short: [] for short in _OPTIONS.values()}
    words = iter(raw.options)
    for word in words:
        if match := re.fullmatch(rf"({'|'.join(_OPTIONS)})[= ]?(.*)", word.strip()):
            values[_OPTIONS[match[1]]].append(match[2].strip() or next(words, ""))
    folders = [path for path in map(Path, values["-I"]) if path.is_dir() and path not in nvrtc.include_dirs()]
    flags = [f"-U{name}" for name in values["-U"]] + [f"--std={v}" for v in values["-std"] if v[-2:] >= "20"]
    if "cupy/" in raw.code:
        flags.append(f"-I{Path(cupy.__file__).with_name('_core') / 'include'}")
    code = "".join(f'#include "{name}"\n#line 1\n' for name in values["-include"]) + raw.code

    def named(name: str) -> Kernel:
        kernel = Embedded.from_text(code, name, defines=values["-D"], include_dirs=[*folders, Path()])
        return Embedded(**vars(kernel) | dict[str, Any](flags=tuple(flags)))

    # A template's instance keeps only its symbol, so find the expression that gives it.
    expressions = state["name_expressions"] or ()
    instances = (named(name) for name in expressions if raw.name not in expressions)
    return next((one for one in instances if nvidia_ptx(one, "optimized").entry == raw.name), named(raw.name))


def load(job: Job) -> Any:
    """The job's kernel, compiled and loaded on the current device."""
    import cupy

    cupy.cuda.Device().use()  # gives this thread the context that driver calls need
    try:
        return raw_kernel(job.kernel, job.debug).kernel
    except cupy.cuda.compiler.CompileException as error:
        raise CompileError(str(error)) from None
    except cupy.cuda.driver.CUDADriverError as error:
        raise LabkitError(f"the driver could not load {job.kernel.file}: {error}") from None


def parameter_bytes(job: Job, addresses: Mapping[str, int]) -> list[bytearray]:
    packed = []
    for argument in job.arguments:
        data = bytearray(argument.parameter.size)
        for cell in argument.cells:
            bits = cell.bits if cell.tensor is None else (addresses[cell.tensor] + cell.bits) % 2**64
            data[cell.offset : cell.offset + cell.size] = bits.to_bytes(cell.size, "little")
        packed.append(data)
    return packed


def start(function: Any, job: Job, addresses: Mapping[str, int]) -> None:
    """Launches on the current stream. CuPy's own call would turn a bad grid into a good one."""
    import cupy
    from cuda.bindings.driver import CUfunction_attribute

    stream = cupy.cuda.get_current_stream().ptr
    for action in job.sequence:
        if isinstance(action, Memset):
            call(
                "cuMemsetD8Async", addresses[action.tensor] + action.start, action.byte, action.count, stream
            )
        else:
            start(load(action), action, addresses)
    if job.sequence:
        return
    launch = job.launch
    shared = min(launch.shared, 2**31 - 1)
    if shared > DEFAULT_SHARED:
        limit = CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", function.ptr, limit, shared)
    parameters = [np.frombuffer(data, np.uint8) for data in parameter_bytes(job, addresses)]
    pointers = np.array([parameter.ctypes.data for parameter in parameters], np.uintp)
    sizes = [size % 2**32 for size in (*launch.grid, *launch.block)]  # as C passes an int to dim3
    call("cuLaunchKernel", function.ptr, *sizes, shared, stream, pointers.ctypes.data, 0)


def _contained(kernel: Kernel) -> tuple[str, dict[str, str]]:
    """The source and headers, with those included as "../x.h" or by full path renamed to stay in a folder."""
    names = [name for name, _ in kernel.headers if Path(name).anchor or ".." in Path(name).parts]
    moved = {name: f"outside_{number}_{Path(name).name}" for number, name in enumerate(names)}

    def rewritten(text: str) -> str:
        include = r'(#[ \t]*include[ \t]*[<"])([^>"\n]+)'
        return re.sub(include, lambda match: match[1] + moved.get(match[2], match[2]), text)

    return rewritten(kernel.source), {moved.get(name, name): rewritten(text) for name, text in kernel.headers}


def _folder(files: Mapping[str, str]) -> Path:
    """A folder of these files, named after them and the stand-ins: CuPy's cache sees only a folder's name."""
    key = hashlib.sha256(repr((files, nvrtc.fingerprint())).encode()).hexdigest()[:32]
    try:
        return _write(cache.cache_folder() / "gpu" / key, files)
    except OSError:
        return _write(Path(tempfile.mkdtemp(prefix="labkit-")), files)


def _write(folder: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        write_whole(folder / name, text.encode())  # another process may be reading it
    return folder
