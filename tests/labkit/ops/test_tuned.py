"""The tuned kernels: clean at every size, and right on tails, on misaligned views and in every dtype."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import labkit
import wrapcheck
from labkit.ops.grid_sample import PADDINGS
from wrapcheck import kernels_of
from wrapcheck.frontend import compile_kernel

NAMES = ("lerp", "cross", "grid_sample", "allclose")
LARGE = [
    *(("lerp", {"shape": size, "weight": weight}) for size in ("2^33", "2^36") for weight in ("1", size)),
    *(("allclose", {"shape": size}) for size in ("2^33", "2^36")),
    *(("cross", {"shape": shape}) for shape in ("2863311531,3", "22906492246,3", "3,2^35", "2^20,3,2^14")),
    ("cross", {"shape": "3,2^35+1", "pass": "backward"}),
    ("grid_sample", {"shape": "2048,64,256,256", "grid": "2048,256,256,2"}),
    ("grid_sample", {"shape": "2^14,67,256,256", "grid": "2^14,256,256,2"}),
    ("grid_sample", {"shape": "1,17,2^16,2^16"}),  # a channel too large for an int
    ("grid_sample", {"shape": "1,2,1,2^31-1", "grid": "1,3,3,2", "align_corners": "false"}),
    ("lerp", {"shape": "2^43+5"}),  # more tiles than a grid has blocks
]
# Each has a whole tile and a tail, and is small enough for the simulator to run and check in full.
SMALL = [
    ("lerp", {"shape": "4099", "weight": "4099"}),
    ("lerp", {"shape": "2051", "grads": "dy"}),
    ("cross", {"shape": "2053,3"}),
    ("cross", {"shape": "87,3,24", "pass": "backward"}),
    ("cross", {"shape": "3,2053"}),
    ("grid_sample", {"shape": "2,19,5,7", "grid": "2,9,11,2"}),
    ("allclose", {"shape": "4099", "mismatch": "none"}),
    ("allclose", {"shape": "4099", "mismatch": "last"}),
    ("allclose", {"shape": "4099", "mismatch": "1027"}),
]
MODES = list(itertools.product(("bilinear", "nearest"), PADDINGS, (True, False)))


def step_of(name, settings):
    op = labkit.op(name)
    parsed = op.parse(settings)
    (step,) = op.steps(op.code("tuned", parsed), "tuned", parsed)
    return step


def shifted(step, names):
    """The step with these tensors starting one element past a multiple of 16 bytes."""
    return replace(step, args=step.args | {name: replace(step.tensors[name], offset=1) for name in names})


def dtypes(name):
    return next(setting.choices for setting in labkit.op(name).settings if setting.name == "dtype")


def assert_right(report):
    assert (report.verdict, report.outcome) == ("clean", {"debug": "ok", "optimized": "ok"}), report


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_defaults_and_presets_are_clean(name):
    op = labkit.op(name)
    for settings in ({}, *(preset.settings for preset in op.presets)):
        assert_right(op.run("tuned", **settings))


@pytest.mark.parametrize(("name", "settings"), LARGE, ids=str)
def test_far_larger_sizes_are_clean(name, settings):
    assert_right(labkit.op(name).run("tuned", **settings))


@pytest.mark.parametrize(("name", "settings"), SMALL, ids=str)
def test_tails_are_right_in_every_dtype(name, settings):
    for dtype in dtypes(name):
        report = labkit.op(name).run("tuned", dtype=dtype, **settings)
        assert_right(report)
        assert report.evidence.blocks_run == report.evidence.blocks_total


@pytest.mark.parametrize(("name", "settings"), SMALL, ids=str)
def test_any_one_tensor_may_be_misaligned(name, settings):
    step = step_of(name, settings)
    for tensor in step.tensors:
        assert_right(wrapcheck.simulate_step(shifted(step, [tensor])).report)


def test_without_its_alignment_check_a_misaligned_view_faults():
    step = shifted(step_of("cross", {"shape": "2053,3"}), ["x"])
    careless = replace(step.kernel, source=step.kernel.source.replace("aligned(a) && ", ""))
    report = wrapcheck.simulate_step(replace(step, kernel=careless)).report
    assert (report.verdict, report.outcome["optimized"]) == ("bug", "out_of_bounds")


@pytest.mark.parametrize("name", ["lerp", "cross", "allclose"])
def test_the_optimized_build_reads_16_bytes_at_once(name):
    (kernel,) = kernels_of(step_of(name, {}))
    assert "ld.global.v4" in compile_kernel(kernel).ptx("optimized").text


def image_and_grid():
    rng = np.random.default_rng(0)
    x, grid = rng.normal(size=(2, 18, 5, 7)), rng.uniform(-2.5, 2.5, (2, 6, 9, 2))
    grid[0, 0, :3, 0] = np.nan, np.inf, 1e30
    x[1, :, 0, 0] = np.inf  # a point that lies outside must not touch it, even with a share of 0
    return x.astype("float32"), grid.astype("float32")


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_grid_sample_agrees_with_fixed_in_every_mode(mode):
    op, arrays = labkit.op("grid_sample"), image_and_grid()
    np.testing.assert_allclose(op(*arrays, *mode, version="tuned"), op(*arrays, *mode), atol=1e-6)


def test_allclose_judges_special_values_as_numpy_does():
    op = labkit.op("allclose")
    pairs = [
        (np.nan, np.nan),
        (np.inf, np.inf),
        (np.inf, -np.inf),
        (0.0, -0.0),
        (1e-40, 2e-40),
        (1, 1 + 1e-6),
    ]
    for (a, b), equal_nan in itertools.product(pairs, (False, True)):
        x, y = np.ones((2, 9), "float32")
        x[2], y[2] = a, b
        options = {"atol": 0.0, "equal_nan": equal_nan}
        assert op(x, y, **options, version="tuned") == np.allclose(x, y, **options)


@pytest.mark.gpu
def test_tails_and_misaligned_tensors_are_right_between_guard_pages():
    from wrapcheck import gpu

    steps = [step_of(name, settings) for name, settings in SMALL]
    steps += [shifted(step, step.tensors) for step in steps]
    jobs = [job for step in steps for job in wrapcheck.simulate_step(step, gpu.require().arch).jobs.values()]
    assert [result.outcome for result in gpu.measure(jobs)] == ["ok"] * 2 * len(steps)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("skip", [0, 1])
def test_sliced_cupy_arrays(dtype, skip):
    import cupy

    on_host = np.random.default_rng(0).uniform(-1, 1, (2, 3 * 8200 + skip)).astype(dtype)
    x, y = (cupy.asarray(row)[skip:] for row in on_host)
    a, b = on_host[:, skip:].astype("float64")
    assert (x.data.ptr % 16 != 0) == bool(skip)

    def assert_near(got, want):
        np.testing.assert_allclose(got.get(), want, atol=4 * np.finfo(dtype).eps)

    dx, dy = labkit.op("lerp").backward(x, x, y, x, version="tuned")
    assert_near(dx, (1 - b) * a)
    assert_near(dy, b * a)
    for shape, axis in (((-1, 3), 1), ((3, -1), 0)):
        got = labkit.op("cross")(x.reshape(shape), y.reshape(shape), axis, version="tuned")
        assert_near(got, np.cross(a.reshape(shape), b.reshape(shape), axis=axis))
    allclose, other = labkit.op("allclose"), x.copy()
    assert allclose(x, other, version="tuned")
    other[-1] += 1
    assert not allclose(x, other, version="tuned")
    sample, image, grid = labkit.op("grid_sample"), x.reshape(2, 41, 15, 20), y.reshape(2, 82, 75, 2)
    assert_near(sample(image, grid, version="tuned"), sample(image, grid).get())


@pytest.mark.gpu
def test_grid_sample_agrees_with_the_simulator_in_every_mode():
    import cupy

    op, arrays = labkit.op("grid_sample"), image_and_grid()
    for mode in MODES:
        got = op(*map(cupy.asarray, arrays), *mode, version="tuned")
        np.testing.assert_allclose(got.get(), op(*arrays, *mode), atol=1e-5)
