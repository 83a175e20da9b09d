"""Whole kernels at small sizes: the simulator against NumPy, and against a real GPU where there is one."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from tests.wrapcheck.kernels import opcodes
from tests.wrapcheck.kernels.launches import LAUNCHES
from wrapcheck import gpu
from wrapcheck.check.arrays import execute
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Kernel
from wrapcheck.ir.isa import decode, dtype_of
from wrapcheck.ir.isa.base import element, raw
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import Launch, Struct, Tensor

TESTS = Path(__file__).parent
TOLERANCE = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1e-2}
both_builds = pytest.mark.parametrize("debug", [True, False], ids=["debug", "optimised"])

# For each of tests/wrapcheck/cases: a small grid, and in order each tensor's size or each number.
SMALL_CASES = {
    "argmax_flat": (2, [200 * 9, 200, 200, 9]),
    "bin_count": (2, [500, 16, 500, 20, 400, 16]),
    "byte_codes": (2, [500, 256, 500, 500, 1]),
    "causal_face": ((3, 2, 2), [12 * 256, 0.125]),
    "channel_copy": (2, [3 * 700, 3 * 700, 3, 700]),
    "chunked_sgd": (3, [2500, 2500, 0.5, 1024, 2500]),
    "clean_hash_noise": (2, [2000, 2000, 12345]),
    "clean_unsigned_index": ((2, 3), [900, 900, 300, 900]),
    "clear_accumulator": ((2, 2, 2), [2 * 130 * 2 * 8, 130, 2, 8]),
    "even_split": (3, [1000, 3, 1000]),
    "fib_sketch": (2, [500, 3, 3 * 64, 500, 500, 3, 6]),
    "hash_probe": (2, [500, 101, 500, 500, 101]),
    "magic_divmod": (200, [51000, 2, 51000, 1334532239, 16]),
    "packed_best": (3, [3 * 100, 100, 3, 100]),
    "paged_kv_store": (5, [5 * 300, 5, 5 * 300 * 4, 300, 4]),
    "quarter_step": (2, [3000, 3001, 3000, 1]),
    "ring_drain": (2, [2 * 256, 2 * 256, 2, 2**32 - 40, 24, 200, 255]),
    "rms_rows": (3, [3 * 300, 300, 3 * 300, 300, 300]),
    "rotated_tiles": (3, [3 * 2048, 3 * 2048, 3, 2]),
    "sentinel_search": (2, [1000, 400, 1000, 400, 3]),
    "serial_scan": (3, [20 * 90, 90, 20, 90, 0.5]),
    "tile_checksums": (1, [3001, 301, 3001, 10]),
    "warp_softmax": (2, [7 * 70, 7 * 70, 7, 70]),
    "window_average": (1, [1500 * 3, 1500, 1500, 3]),
}
CASE_FILES = sorted(f"{path.parent.name}/{path.name}" for path in TESTS.glob("cases/*/*.cu"))


def sample_kernel(name):
    return Kernel.from_file(TESTS / "kernels" / f"{name.partition('<')[0]}.cu", name)


def small_case(file):
    """A case's kernel, with its own block, types and fills at a small size."""
    path = TESTS / "cases" / file
    full = json.loads(path.with_name("launch.json").read_text(encoding="utf-8"))
    grid, sizes = SMALL_CASES[path.parent.name]
    args = {}
    for arg, size in zip(full["args"], sizes, strict=True):
        is_tensor = "shape" in arg
        args[arg["name"]] = Tensor(size, arg["dtype"], arg["fill"]).at(np.arange(size)) if is_tensor else size
    return Kernel.from_file(path, full["kernel"]), Launch(grid, full["block"], args)


def on_gpu(value):
    """A copy of a launch, or of one of its arguments, with CuPy arrays."""
    import cupy

    if isinstance(value, Launch):
        return dataclasses.replace(value, args={name: on_gpu(arg) for name, arg in value.args.items()})
    if isinstance(value, Struct):
        return Struct({name: on_gpu(field) for name, field in value.fields.items()})
    return Tensor.of(cupy.asarray(value.fill)) if isinstance(value, Tensor) else value


def assert_same(got, want, name):
    """Integers bit for bit, floats to within a few roundings."""
    if is_float(want.dtype):
        near = TOLERANCE[want.dtype.name]
        np.testing.assert_allclose(got.astype(float), want.astype(float), near, near / 4, err_msg=name)
    else:
        np.testing.assert_array_equal(got, want, err_msg=name)


def assert_gpu_agrees(kernel, launch, debug):
    """It goes straight to the GPU, because some of these kernels wrap on purpose and have no mark."""
    real = on_gpu(launch)
    gpu.launch_here(
        Subject.of(kernel, real, {}, gpu.require().arch).jobs()["debug" if debug else "optimized"]
    )
    execute(kernel, launch, debug=debug)
    for name, tensor in launch.tensors.items():
        assert_same(tensor.fill, real.tensors[name].fill.get(), name)


def assert_numpy_agrees(name, **build):
    launch, outputs = LAUNCHES[name]()
    execute(sample_kernel(name), launch, **build)
    for output, want in outputs.items():
        assert_same(launch.tensors[output].fill, want, output)


@both_builds
@pytest.mark.parametrize("name", LAUNCHES)
def test_simulator_matches_numpy(name, debug):
    assert_numpy_agrees(name, debug=debug)


@pytest.mark.parametrize("name", LAUNCHES)
def test_simulator_matches_numpy_on_the_newest_target(name):
    assert_numpy_agrees(name, arch="compute_120")


@pytest.mark.parametrize("file", [file for file in CASE_FILES if file.endswith("buggy.cu")])
def test_a_buggy_case_matches_its_fix_at_a_small_size(file):
    (buggy, first), (fixed, second) = small_case(file), small_case(file.replace("buggy.cu", "fixed.cu"))
    execute(buggy, first, debug=True)
    execute(fixed, second)
    for name, tensor in first.tensors.items():
        assert_same(tensor.fill, second.tensors[name].fill, name)


@pytest.mark.gpu
@both_builds
@pytest.mark.parametrize("name", LAUNCHES)
def test_simulator_matches_gpu(name, debug):
    assert_gpu_agrees(sample_kernel(name), LAUNCHES[name]()[0], debug)


@pytest.mark.gpu
@both_builds
@pytest.mark.parametrize("file", CASE_FILES)
def test_simulator_matches_gpu_on_the_cases(file, debug):
    assert_gpu_agrees(*small_case(file), debug)


def opcode_table(names):
    inputs = np.zeros((len(names), 4, opcodes.ROWS), np.uint64)
    for rows, opcode in zip(inputs, names, strict=True):
        for position, column in enumerate(opcodes.operands(opcode)):
            rows[position] = column
    args = {"inputs": inputs, "results": np.zeros_like(inputs[:, :2])}
    return Kernel.from_text(opcodes.table_kernel(names)), Launch(opcodes.ROWS // 64, 64, args)


def rows_that_agree(opcode, columns, type, got, want):
    """Bit for bit, except where PTX leaves room: which NaN, approximations, and a zero divisor."""
    name = opcode.partition(".")[0]
    if name == "fns":  # an offset of -2^31 has no size in 32 bits
        return (got == want) | (columns[2] == 2**31)
    if not opcodes.is_float(type):
        return (got == want) | (name in ("div", "rem") and not type.endswith("32") and columns[1] == 0)
    x, y = (bits[:, None].view(dtype_of(element(type))).astype(float) for bits in (got, want))
    agree = (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)
    if opcode == "div.rp.ftz.f32":  # a GPU flushes before it rounds up to the least normal number
        agree |= (x == 0) & (y == np.finfo(np.float32).tiny)
    if "approx" in opcode or "full" in opcode:
        relative = 2e-2 if "16" in type else 1e-3 if name == "tanh" else 4e-6
        absolute = 4e-6 if name in ("sin", "cos", "lg2") else 1e-7 if "16" in type else 1e-44
        agree |= np.isclose(x, y, relative, absolute)
    if name in ("sin", "cos"):
        agree |= abs(columns[0].view(np.float32))[:, None] > np.pi
    return agree.all(axis=1)


def disagreements(names, results):
    """One line for each opcode whose results in the table are not what the instruction set computes."""
    lines = []
    for opcode, table in zip(names, results, strict=True):
        columns = opcodes.operands(opcode)
        for type, got, want in zip(
            decode(opcode).results, table, opcodes.apply(opcode, columns), strict=False
        ):
            with np.errstate(all="ignore"):
                wrong = np.flatnonzero(~rows_that_agree(opcode, columns, type, got.astype(raw(type)), want))
            examples = [
                f"{[hex(int(x[row])) for x in columns]} gave {int(got[row]):#x}, not {int(want[row]):#x}"
                for row in wrong[:: len(wrong) // 3 + 1]
            ]
            lines += [f"{opcode}, {len(wrong)} rows: {'; '.join(examples)}"] * bool(examples)
    return "\n".join(lines)


@pytest.mark.slow
def test_opcodes_run_from_inline_assembly():
    names = opcodes.opcodes()[::7]  # enough to meet each kind of operand
    kernel, launch = opcode_table(names)
    execute(kernel, launch, arch="compute_100")
    if report := disagreements(names, launch.tensors["results"].fill):
        pytest.fail(report, pytrace=False)


@pytest.mark.gpu
def test_every_opcode_matches_gpu():
    import cupy

    names = opcodes.opcodes(int(cupy.cuda.Device().compute_capability))
    kernel, launch = opcode_table(names)
    inputs, results = (tensor.fill for tensor in on_gpu(launch).tensors.values())
    # Straight through CuPy: this kernel overflows on purpose, and labkit only launches clean ones here.
    # With -G, so that each instruction runs as written and is not merged with its neighbours.
    cupy.RawKernel(kernel.source, "table", ("-G",))(launch.grid, launch.block, (inputs, results))
    if report := disagreements(names, results.get()):
        pytest.fail(report, pytrace=False)
