import numpy as np
import pytest

from wrapcheck import Job
from wrapcheck.frontend import Kernel
from wrapcheck.model.binding import Parameter, bind
from wrapcheck.model.dtypes import dtype_of
from wrapcheck.model.launch import Launch, Tensor


def _parameter(name, value, kind):
    """`kind` is a scalar's dtype or a struct's size. A pointer needs neither."""
    if value is None or isinstance(value, Tensor):
        return Parameter(name, 8, pointer=True)
    if isinstance(kind, int):
        return Parameter(name, kind, pointer=False)
    return Parameter(name, dtype_of(kind).itemsize, kind, dtype_of(kind), pointer=False)


@pytest.fixture
def job():
    """Builds a Job. Numbers are int64 unless `types` says otherwise, and a tensor called x is an input."""

    def build(kernel, args, expect=None, *, grid=64, block=256, shared=0, types=None, debug=False):
        if isinstance(kernel, str):
            kernel = Kernel.from_text(f'#include <cuda_fp16.h>\nextern "C" __global__ void k{kernel}')
        launch = Launch(grid, block, args, shared)
        kinds = types or {}
        parameters = [
            _parameter(name, value, kinds.get(name, "int64")) for name, value in launch.args.items()
        ]
        return Job(kernel, launch, bind("k", parameters, launch.args), expect or {}, frozenset({"x"}), debug)

    return build


@pytest.fixture
def formulas():
    """Formulas that between them use NumPy's common operators and functions."""

    def assigned(i):
        out = np.empty_like(i, dtype=np.float32)
        out[...] = i / 7
        out[i % 5 == 0] = np.nan
        out += 1
        return out

    return [
        lambda i: (i - 500) // 7 + (i - 500) % -9 + np.multiply(*divmod(i - 500, -3)),
        lambda i: (i * 6364136223846793005 >> 33) ^ (i << 60) | ~i & 0xFF,
        lambda i: (i.astype(np.uint64) * 0x9E3779B97F4A7C15) % 1000003 // 3,
        lambda i: abs(i.astype(np.int8)) * 3 - np.square(-i.astype(np.int16)),
        lambda i: np.where((i < 3) | ~(i <= 900) & (i != 950), i / 3, np.float32(0.1)),
        lambda i: np.floor(i / 3 - 9) + np.ceil(i / 7) * np.rint(i / 2) - np.trunc(-i / 3) + np.sqrt(i),
        lambda i: (i / 4 - 100) % 3.5 + (i / 4 - 100) // -2.5,
        lambda i: np.clip(i - 100, 0, 50) + np.maximum(assigned(i), 20) - np.minimum(i, 3.5),
        lambda i: (i / 3).astype(np.float16) * 0.1 + 1,
        lambda i: (i / 3).astype("bfloat16"),
        lambda i: np.logical_or(np.isnan(assigned(i)), np.logical_and(i > 9, np.logical_not(i % 3))),
        lambda i: np.isinf((i * 100).astype(np.float16)) == np.isfinite(assigned(i)),
        lambda i: np.zeros_like(i) + np.ones_like(i, dtype=np.float32) * np.full_like(i, 7) * (i >= 4),
        lambda i: (np.exp(i / 999) + np.log(i + 1) * np.sin(i) - np.tanh(i / 99) ** 3).astype(np.float16),
        lambda i: (np.expm1(i / 999) + np.log1p(i) * np.cos(i)).astype(np.float16),
    ]
