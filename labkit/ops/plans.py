"""Serves the copies of the first release's notebooks, whose launchers are one-thread kernels called `plan`.

A plan takes sizes by name, and sets `Out` parameters: the grid, `variant`, and some kernel arguments.
It becomes a host function, which a generated launcher calls. All else comes from the op's own launcher.
"""

import re
from dataclasses import replace

from labkit.ops.launchers import first_launch
from wrapcheck import Kernel, LabkitError, Report, Result, Step, Variable, functions

_HEAD = re.compile(r'extern\s+"C"\s+__global__\s+(?=void\s+plan\w*\s*\()')
_DEVICE = re.compile(r'(extern "C" )?__global__ |(?<!__host__ )__device__ ')
_HELPERS = """
using Out = int64_t&;
enum { USE_INT, USE_INT64 };
#define launch_1d(n, blocks, threads, ...) (threads = 512, blocks = blocks_for(n, ##__VA_ARGS__))
#define launch_tiles(n, blocks, threads, ...) (threads = THREADS, blocks = tiles_for(n, ##__VA_ARGS__))
"""
_LAUNCHER = """
void {name}({parameters}) {{
    const int64_t unset = -(1LL << 62);
    int64_t blocks = unset, blocks_y = 1, blocks_z = 1, threads = 1, shared_bytes = 0, variant = 0{outs};
    plan({given});
    if (blocks == unset) return;
    {launch};
}}
"""
_OWN = ("blocks", "blocks_y", "blocks_z", "threads", "shared_bytes", "variant")


def adapted(step: Step, own: Kernel) -> Step:
    """The step, made to call its source's plan if that has one. `own` is the file that it stands in for."""
    code, name = step.kernel, str(step.kernel.name)
    if step.cpu:  # such loops were marked as device code
        return replace(step, kernel=replace(code, source=_DEVICE.sub("", code.source)))
    if not _HEAD.search(code.source) or any(found.name == name for found in functions(code.source)):
        return step
    headers = {file: text + _HELPERS * (file == "labkit.cuh") for file, text in code.headers}
    source = _HEAD.sub("", code.source)
    plans = {found.name: [p[-1] for p in found.parameters] for found in functions(source)}
    if not step.tensors:
        plan = "plan_repeats" if name == "count_repeats" else "plan"
        args = {**dict.fromkeys(_outs(source, plan), Result()), **step.args}
        return replace(
            step, kernel=replace(code, source=source, name=plan, headers=(*headers.items(),)), args=args
        )
    headers["plan.cuh"] = _launcher(name, own.source, plans["plan"], _outs(source, "plan"))
    return replace(
        step, kernel=replace(code, source=f'{source}\n#include "plan.cuh"\n', headers=(*headers.items(),))
    )


def _outs(source: str, plan: str) -> list[str]:
    parameters = next((found.parameters for found in functions(source) if found.name == plan), ())
    return [words[-1] for words in parameters if words[0] == "Out" or "&" in words]


def _launcher(name: str, own: str, given: list[str], outs: list[str]) -> str:
    defined = {found.name: found for found in functions(own)}
    launcher = defined[name]
    call = first_launch(own, name)
    parameters = {words[-1]: " ".join(words) for words in launcher.parameters if words[-1] not in outs}
    parameters |= {size: f"int64_t {size}" for size in given if size not in (*outs, *parameters)}
    passed = []
    for words, value in zip(defined[call["kernel"]].parameters, call["arguments"].split(","), strict=True):
        passed.append(words[-1] if words[-1] in outs else value.strip())
        if passed[-1] not in (*outs, *parameters):
            raise LabkitError(f"plan does not set {words[-1]!r}, which the kernel needs")
    launch = f"<<<dim3(blocks, blocks_y, blocks_z), threads, shared_bytes>>>({', '.join(passed)})"
    dispatch = (
        f"if (variant == USE_INT) {call['kernel']}<int>{launch};\n    else {call['kernel']}<int64_t>{launch}"
    )
    return _LAUNCHER.format(
        name=name,
        parameters=", ".join(parameters.values()),
        outs="".join(f", {out} = 0" for out in outs if out not in _OWN),
        given=", ".join(given),
        launch=dispatch if "variant" in outs else call["kernel"] + launch,
    )


def with_variant(report: Report) -> Report:
    """A plan handed on `variant`: 0 for the kernel's `int` instance, and 1 for its 64-bit one."""
    instances = [name for name in report.launches if name.endswith(">")]
    variants = (Variable("variant", int("long" in name.partition("<")[2])) for name in instances[-1:])
    return replace(report, handed_on=(*report.handed_on, *variants))
