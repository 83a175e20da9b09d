import itertools
import math

import numpy as np
import pytest

import labkit
import wrapcheck
from labkit import LabkitError
from wrapcheck import gpu

op = labkit.op("grid_sample")
DTYPES = ("float16", "float32", "float64")
TOLERANCE = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}
OPTIONS = [
    {"mode": mode, "padding": padding, "align_corners": corners}
    for mode in ("bilinear", "nearest")
    for padding in ("zeros", "border", "reflection")
    for corners in (True, False)
]

CLEAN = None
VOLUME = ("out_of_bounds", "int volume_offset =")
DOUBLED = ("wrong", "Math period = 2 * length")
# The shape, the grid and the padding; then, for buggy and for upstream, the outcome and the blamed text.
ROWS = [
    ("32768,1,256,256", "32768,1,1,2", "zeros", CLEAN, CLEAN),
    ("32769,1,256,256", "32769,1,1,2", "zeros", ("out_of_bounds", "int input_offset ="), CLEAN),
    ("131073,16,1,1", "131073,32,32,2", "zeros", ("out_of_bounds", "int output_base ="), CLEAN),
    ("1,1,2,2", "1,32768,32769,2", "zeros", ("out_of_bounds", "int grid_offset ="), CLEAN),
    ("1,1,2,2", "1,65536,32768,2", "zeros", ("launch_failed", "int point_count ="), CLEAN),
    ("16,64,80,94,311", "16,4,4,4,3", "zeros", VOLUME, VOLUME),
    ("1,1,1,1073741825", "1,1,2,2", "reflection", DOUBLED, DOUBLED),
    ("1,1,1,2147483648", "1,1,2,2", "zeros", ("wrong", "int width"), ("wrong", "inside(col, width)")),
    ("131072,16,1,1", "131072,32,32,2", "zeros", CLEAN, CLEAN),
    ("1,1,2,2", "1,32768,32768,2", "zeros", CLEAN, CLEAN),
    ("4,244,80,94,311", "4,4,4,4,3", "zeros", CLEAN, CLEAN),
    ("1,1,1,1073741824", "1,1,2,2", "reflection", CLEAN, CLEAN),
    ("1,1,1,2147483520", "1,1,2,2", "zeros", CLEAN, CLEAN),
]
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: " ".join(row[:3]))


def settings_of(row):
    return dict(zip(("shape", "grid", "padding"), row, strict=False))


def assert_clean(report):
    assert (report.verdict, *report.outcome.values()) == ("clean", "ok", "ok"), report.title
    assert any(span.state == "right" for tensor in report.tensors for span in tensor.spans)


def step_of(version="fixed", **given):
    settings = op.parse(given)
    return op.steps(op.code(version, settings), version, settings)[0]


def numpy_grid_sample(x, grid, mode, padding, align_corners):
    """In float64, as a weight for every pixel on each axis: nothing like the kernel's offsets."""
    out = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
    for image, *point in np.ndindex(grid.shape[:-1]):
        value = x[image].astype(np.float64)
        for coordinate, size in zip(grid[image, *point].tolist(), x.shape[:1:-1], strict=True):
            low, high = (0, size - 1) if align_corners else (-0.5, size - 0.5)
            at = low + (coordinate + 1) / 2 * (high - low)
            while padding == "reflection" and low < high and not low <= at <= high:
                at = 2 * (low if at < low else high) - at
            at = at if padding == "zeros" else min(max(at, 0), size - 1)
            at = round(at) if mode == "nearest" else at
            value = value @ np.maximum(0, 1 - abs(np.arange(size) - at))
        out[image, :, *point] = value
    return out


def arrays(rank, dtype):
    """The coordinates reach well outside the image. As multiples of 1/16 they are exact, ties included."""
    rng = np.random.default_rng(rank)
    x = rng.uniform(-1, 1, (2, 3, *(3, 4, 5)[-rank:]))
    grid = rng.integers(-56, 57, (2, *(2, 5, 6)[-rank:], rank)) / 16
    grid[0] = rng.integers(-18, 19, grid.shape[1:]) / 16
    return x.astype(dtype), grid.astype(dtype)


@each_row
def test_each_row_has_its_outcome_and_blames_its_own_line(row):
    for version, want in zip(("buggy", "upstream", "fixed"), (*row[3:], CLEAN), strict=True):
        report = op.run(version, **settings_of(row))
        if want is CLEAN:
            assert_clean(report)
            continue
        outcome, text = want
        assert (report.verdict, *report.outcome.values()) == ("bug", outcome, outcome)
        cause = report.findings[0]
        assert text in report.sources[cause.file].split("\n")[cause.line - 1]


def test_the_rows_are_the_presets():
    assert {str(op.parse(settings_of(row))) for row in ROWS} == {
        str(op.parse(p.settings)) for p in op.presets
    }


@pytest.mark.parametrize("elements", [2**33, 2**36])
@pytest.mark.parametrize("row", ROWS[1:8], ids=lambda row: " ".join(row[:3]))
def test_fixed_is_clean_with_the_batch_grown(row, elements):
    step = step_of(**settings_of(row))
    batch = -(-elements // max(math.prod(tensor.shape[1:]) for tensor in step.tensors.values()))
    shape, grid = ((batch, *step.tensors[name].shape[1:]) for name in ("x", "grid"))
    assert_clean(op.run("fixed", shape=shape, grid=grid, padding=row[2]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.slow
def test_fixed_is_clean_on_very_long_sides(dtype):
    shapes = ["1,1,1,2^31-1", "1,1,2^31,1", "2,1,3,2^33+5", "1,1,2^32+1,2,2", "1,1,3,2^24+3"]
    for shape, options in zip(itertools.cycle(shapes), OPTIONS):
        assert_clean(op.run("fixed", shape=shape, dtype=dtype, **options))


@pytest.mark.parametrize(("dtype", "reached"), [("float32", False), ("float64", True)])
def test_float32_cannot_name_the_last_pixel_of_a_long_side(dtype, reached):
    step = step_of(shape="1,1,1,2^31", grid="1,1,1,2", dtype=dtype)
    last = step.tensors["x"].wide(np.array([2**31 - 1]))
    assert last != 0
    assert step.expect["out"].values(np.array([0])) == last * reached


def test_the_default_shows_the_bug_and_fits_a_small_gpu():
    simulated = wrapcheck.simulate_step(step_of("buggy"))
    assert simulated.report.findings[0].variable == "input_offset"
    assert max(map(gpu.bytes_needed, simulated.jobs.values())) < 12e9


@pytest.mark.parametrize("grid", [(2, 1, 1, 2), (2, 3, 70001, 2), (2, 2, 1, 5, 3)])
def test_the_grid_spans_the_image_and_ends_at_the_far_corner(grid):
    tensor = step_of(shape=(2, 1, *[9] * grid[-1]), grid=grid).tensors["grid"]
    points = tensor.at(np.arange(tensor.size)).reshape(2, -1, grid[-1])
    assert (points[:, -1] == 1).all()
    assert (points[:, 0] == [-1 if side > 1 else 1 for side in grid[-2:0:-1]]).all()


@pytest.mark.parametrize("shape", ["2,3,5,6", "2,2,3,1,6"])
def test_the_reference_formula_is_right(shape):
    for options in OPTIONS:
        step = step_of(shape=shape, **options)
        x, grid, out = (t.at(np.arange(t.size)).reshape(t.shape) for t in step.tensors.values())
        values = step.expect["out"].values
        np.testing.assert_allclose(
            values(np.arange(out.size)), numpy_grid_sample(x, grid, **options).ravel(), atol=1e-12
        )


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize(
    ("version", "dtype"), [("buggy", "float16"), ("upstream", "float16"), *(("fixed", d) for d in DTYPES)]
)
def test_arrays_match_numpy(version, dtype, rank):
    x, grid = arrays(rank, dtype)
    for options in OPTIONS:
        out = op(x, grid, **options, version=version)
        assert out.dtype == dtype
        np.testing.assert_allclose(out, numpy_grid_sample(x, grid, **options), atol=TOLERANCE[dtype])


@pytest.mark.parametrize("version", ["upstream", "fixed"])
def test_wild_coordinates_read_nothing(version):
    grid = np.array([[[[value, 0] for value in (np.nan, np.inf, -np.inf, 1e30, -1e30)]]], np.float32)
    assert not op(np.ones((1, 1, 3, 3), np.float32), grid, version=version).any()


def test_strided_arrays_and_one_pixel_sides():
    x, grid = arrays(2, "float64")
    x, grid = x[:, ::-1, :1], grid.transpose(0, 2, 1, 3)
    for options in OPTIONS:
        np.testing.assert_allclose(op(x, grid, **options), numpy_grid_sample(x, grid, **options), atol=1e-12)


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((0, 2, 3, 3), (0, 4, 4, 2)), ((2, 0, 3, 3), (2, 4, 4, 2)), ((1, 1, 0, 3, 3), (1, 0, 2, 2, 3))],
)
def test_empty_tensors(shape, grid):
    assert op(np.zeros(shape), np.zeros(grid)).shape == (*shape[:2], *grid[1:-1])
    assert op.run(shape=shape, grid=grid).verdict == "clean"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": "3,4,5"}, r"x must have the shape \[N, C, H, W\]"),
        ({"shape": "2,1,4,4", "grid": "3,4,4,2"}, r"must be \[2, Ho, Wo, 2\]"),
        ({"shape": "2,1,4,4", "grid": "2,4,4,3"}, r"must be \[2, Ho, Wo, 2\]"),
        ({"shape": "2,1,4,4,4", "grid": "2,4,4,3"}, r"must be \[2, Do, Ho, Wo, 3\]"),
        ({"shape": "2,1,-4,4"}, "negative"),
        ({"shape": "1,1,0,4", "grid": "1,2,2,2"}, "no pixels"),
        ({"mode": "bicubic"}, "bilinear, nearest"),
        ({"dtype": "int32"}, "float16, float32, float64"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(LabkitError, match=message):
        op.run(**settings)


def test_arrays_must_share_a_dtype():
    with pytest.raises(LabkitError, match="x is float32, grid is float64"):
        op(np.zeros((1, 1, 2, 2), np.float32), np.zeros((1, 1, 1, 2)))


def test_the_diff_includes_the_helpers():
    assert "edges_fixed.cuh" in labkit.diff(op, "upstream", "fixed").html
    assert "2 * Math(length)" in op.diff_sources("upstream", "fixed")["edges.cuh -> edges_fixed.cuh"][1]


@pytest.mark.gpu
@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_cupy_arrays_match_numpy(dtype, rank):
    cupy = pytest.importorskip("cupy")
    x, grid = arrays(rank, dtype)
    for options in OPTIONS[DTYPES.index(dtype) :: len(DTYPES)]:
        out = op(cupy.asarray(x), cupy.asarray(grid), **options)
        np.testing.assert_allclose(out.get(), numpy_grid_sample(x, grid, **options), atol=TOLERANCE[dtype])


@pytest.mark.gpu
@pytest.mark.parametrize("rank", [2, 3])
def test_cupy_arrays_match_pytorch(rank):
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    x, grid = arrays(rank, "float32")
    for options in OPTIONS:
        want = torch.nn.functional.grid_sample(torch.tensor(x), torch.tensor(grid), *options.values())
        out = op(cupy.asarray(x), cupy.asarray(grid), **options)
        np.testing.assert_allclose(out.get(), want.numpy(), atol=TOLERANCE["float32"])
