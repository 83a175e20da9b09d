"""A launch of a Triton kernel that is given as text. Where its PTX is shipped, it needs no Triton."""

import hashlib
import json
import linecache
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from wrapcheck import cache as store
from wrapcheck.check.step import Step
from wrapcheck.frontend import Jitted, Kernel, Ptx, compile_kernel
from wrapcheck.model.errors import CompileError, Unavailable
from wrapcheck.model.launch import Expect, Tensor

_NEEDS_TRITON = (
    "A new Triton kernel, or a new size, needs Triton, which is not installed here. It is made for Linux, "
    'where `python -m pip install "triton>=3.6,<3.10"` installs it. The lessons\' own runs need none.'
)


def triton_step(code: Kernel, grid: Any, args: Mapping[str, Any], expect: Mapping[str, Expect]) -> Step:
    """`code.name[grid](*args)`, where `code` is a Python module. To compile it, it is run."""
    # Triton chooses the types by the values, so the key has the values: its rules are not repeated here.
    given = [value.dtype.name if isinstance(value, Tensor) else value for value in args.values()]
    parts = ["triton", _own_files(), code.source, code.file, code.name, given]
    key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    made = json.loads(store.fetch(key, _fingerprint, lambda: json.dumps(_compiled(code, given))))
    builds = {build: Ptx(text, made["entry"]) for build, text in made["ptx"].items()}
    kernel = Jitted(
        code.source,
        code.name,
        code.file,
        key=hashlib.sha256(repr(made).encode()).hexdigest(),
        builds=tuple(builds),
        make=builds.__getitem__,
    )
    program = compile_kernel(kernel).program()
    passed = {name: value for k, (name, value) in enumerate(args.items()) if k in made["passed"]}
    hidden = dict.fromkeys(parameter.name for parameter in program.parameters[len(passed) :])
    return Step(kernel, passed | hidden, expect, grid, program.required_block)


def _compiled(code: Kernel, given: list[Any]) -> dict[str, Any]:
    import triton.language as tl

    from wrapcheck.frontend import triton as compiler

    args = (SimpleNamespace(dtype=getattr(tl, v), data_ptr=int) if isinstance(v, str) else v for v in given)
    try:
        function, made = _defined(code)
        call = compiler.specialise(function, tuple(args), {}, None, made)
        builds = {build: call.kernel.make(build) for build in call.kernel.builds}
    except CompileError:
        raise
    except (Exception, SystemExit) as error:  # the text is Python, and may fail in any way
        raise CompileError(f"{type(error).__name__}: {error}") from None
    own = rf'(?<=\s)"{re.escape(call.kernel.file)}"'
    return {
        "ptx": {build: re.sub(own, f'"{code.file}"', ptx.text) for build, ptx in builds.items()},
        "entry": builds["debug"].entry,
        "passed": [function.arg_names.index(name) for name, _, _ in call.passed()],
    }


@lru_cache(maxsize=16)
def _defined(code: Kernel) -> tuple[Any, dict[object, Jitted]]:
    """The function, and a place for its builds. Triton reads its text as a traceback does: from linecache."""
    from triton.runtime import JITFunction
    from triton.runtime.interpreter import InterpretedFunction

    place = f"kernel-{hashlib.sha256(code.source.encode()).hexdigest()[:16]}.py"
    linecache.cache[place] = len(code.source), None, code.source.splitlines(keepends=True), place
    names: dict[str, Any] = {"__name__": "kernel"}
    exec(compile(code.source, place, "exec"), names)
    if not isinstance(function := names.get(str(code.name)), JITFunction | InterpretedFunction):
        raise CompileError(f"there is no function called {code.name} with just `@triton.jit` above it")
    return function, {}


@cache
def _own_files() -> str:
    paths = Path(__file__), Path(__file__).parents[1] / "frontend" / "triton.py"
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in paths).encode()).hexdigest()


def _fingerprint() -> str:
    if not find_spec("triton"):
        raise Unavailable(_NEEDS_TRITON)
    import triton

    return f"triton-{triton.__version__}"
