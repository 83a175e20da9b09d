"""Times the checking of CuPy and Triton code, for the figures in docs/internals/performance.md.

It prints CPU time, so other work on the machine matters little.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import labkit
from labkit import Launcher, Report, Tensor

HARD = Path(__file__).parents[1] / "tests" / "wrapcheck" / "hard"


def checks() -> dict[str, Callable[[], Report]]:
    from liger_kernel.ops.geglu import LigerGELUMulFunction
    from liger_kernel.ops.group_norm import group_norm_forward
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    def of(function: Callable[..., object], **args: object) -> Callable[[], Report]:
        return partial(labkit.check_kernel, function, Launcher(function.__name__, args))

    found = {
        f"{file.parent.name}/{file.stem}": partial(labkit.check_kernel, file, file.with_name("launch.json"))
        for file in sorted(HARD.glob("*/*.py"))
    }
    for shape in ([8192, 128, 2048], [8193, 128, 2048], [64, 512, 65536], [80, 512, 65536]):
        x, w = Tensor(shape, "bfloat16"), Tensor(shape[1], "bfloat16")
        args = {"X": x, "num_channels": shape[1], "num_groups": 32, "W": w, "B": w, "eps": 1e-5}
        found[f"Liger's group_norm_forward, {shape}"] = of(group_norm_forward, **args)
    x, w = Tensor((2**19 + 1, 4096), "bfloat16"), Tensor(4096, "bfloat16")
    found["Liger's GEGLU, forward and backward"] = of(LigerGELUMulFunction, a=x, b=x)
    found["Liger's layer norm, forward and backward"] = of(LigerLayerNormFunction, x=x, w=w, b=w, eps=1e-5)
    return found


def timed(check: Callable[[], Report]) -> tuple[Report, float]:
    start = time.process_time()
    return check(), time.process_time() - start


def main() -> None:
    each = []
    for label, check in checks().items():
        (_, cold), (report, warm) = timed(check), timed(check)
        each += [warm / len(report.launches)] * len(report.launches)
        verdict = "proved" if report.evidence.proved else report.verdict
        print(f"{label:48} {verdict:8} first {cold:5.2f} s, once compiled {warm:5.2f} s")
    print(f"{len(each)} launches, once compiled: median {statistics.median(each):.2f} s")


if __name__ == "__main__":
    if not find_spec("liger_kernel"):
        print("Skipped the benchmark of Triton code: run `make frameworks` first.")
    else:
        with tempfile.TemporaryDirectory() as os.environ["LABKIT_CACHE"]:
            main()
