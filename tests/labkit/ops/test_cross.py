import numpy as np
import pytest

import labkit
import wrapcheck
from labkit import LabkitError
from wrapcheck import gpu
from wrapcheck.model.dtypes import dtype_of

cross = labkit.op("cross")
TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-6, "float64": 1e-14, "int32": 0}
LAYOUTS = [((3,), 0), ((700, 3), 1), ((3, 700), 0), ((5, 3, 7), -2), ((3, 2, 3, 2, 3), 2), ((3, 4, 3), -1)]
each_pass = pytest.mark.parametrize("way", ["forward", "backward"])
each_device = pytest.mark.parametrize("device", ["cuda", "cpu"])
each_dtype = pytest.mark.parametrize("dtype", TOLERANCE)

# shape, axis; then for a size that fails: the text of the line to blame, and the value that is lost there
ROWS = [
    ("715827883,3", "1", None, None),
    ("715827884,3", "1", "int offset =", 2**31 + 1),
    ("3,760567127", "0", None, None),
    ("3,2147483648", "0", None, None),
    ("3,2147483649", "0", "GRID_LOOP(int, i", 2**31),
]


def result(report):
    return report.verdict, report.outcome["debug"], report.outcome["optimized"]


def blamed(report):
    finding = report.findings[0]
    return report.sources[finding.file].splitlines()[finding.line - 1]


def arrays(shape, dtype):
    values = np.random.default_rng(0).uniform(-1, 1, (3, *shape)) * (1000 if dtype == "int32" else 1)
    return list(values.astype(dtype_of(dtype)))


def assert_product(got, a, b, axis):
    want = np.cross(a.astype(np.float64), b.astype(np.float64), axis=axis)
    assert (got.shape, got.dtype) == (a.shape, a.dtype)
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=0, atol=TOLERANCE[a.dtype.name])


@each_pass
@pytest.mark.parametrize(("shape", "axis", "text", "exact"), ROWS)
def test_the_layout_decides_which_size_fails(shape, axis, text, exact, way):
    assert {"shape": shape} in [preset.settings for preset in cross.presets]
    report = cross.run(shape=shape, axis=axis, pass_=way)
    if text:
        assert result(report) == ("bug", "out_of_bounds", "out_of_bounds")
        assert text in blamed(report)
        assert (report.findings[0].exact, report.findings[0].machine) == (exact, exact - 2**32)
    else:
        assert result(report) == ("clean", "ok", "ok")
    for version in ("upstream", "fixed"):
        assert result(cross.run(version, shape=shape, axis=axis, pass_=way)) == ("clean", "ok", "ok")


def test_with_the_axis_in_the_middle_the_last_start_decides():
    assert cross.run(shape="2^20+1,3,2^10").verdict == "bug"
    assert cross.run(shape="2,3,2^29").verdict == "clean"  # the last vector starts at 2^31 - 1
    assert "offset +=" in blamed(cross.run(shape="2,3,2^29+1"))


@each_dtype
def test_the_default_size_shows_the_bug(dtype):
    assert result(cross.run(dtype=dtype)) == ("bug", "out_of_bounds", "out_of_bounds")
    assert result(cross.run("fixed", dtype=dtype)) == ("clean", "ok", "ok")


@each_pass
@pytest.mark.parametrize("vectors", [2**33 // 3 + 1, 2**36 // 3 + 1])
def test_fixed_is_clean_far_beyond(vectors, way):
    for shape in ((vectors, 3), (3, vectors), (vectors // 1000 + 1, 3, 1000)):
        assert result(cross.run("fixed", shape=shape, pass_=way)) == ("clean", "ok", "ok")


@pytest.mark.parametrize(
    ("shape", "way", "outcome", "text"),
    [
        ("715827882,3", "forward", "ok", None),
        ("3,715827882", "backward", "ok", None),
        ("2^31,3,0", "forward", "ok", None),
        ("715827883,3", "forward", "out_of_bounds", "auto last ="),
        ("3,715827883", "backward", "out_of_bounds", "last + k"),
        ("2^31,3", "backward", "wrong", "outer *= int("),
        ("3,2^34", "forward", "wrong", "inner *= int("),
    ],
)
def test_the_cpu_loops_fail_in_either_layout(shape, way, outcome, text):
    report = cross.run(shape=shape, pass_=way, device="cpu")
    assert report.evidence.host_only
    assert result(report) == ("bug" if text else "clean", outcome, outcome)
    assert text is None or text in blamed(report)
    assert result(cross.run("upstream", shape=shape, pass_=way, device="cpu")) == ("clean", "ok", "ok")


@each_dtype
@each_device
def test_arrays_match_numpy(device, dtype):
    for shape, axis in LAYOUTS if device == "cuda" else [((3,), 0), ((2, 3, 2, 2), -3)]:
        x, y, dout = arrays(shape, dtype)
        assert_product(cross(x, y, axis, device=device), x, y, axis)
        dx, dy = cross.backward(x, y, dout, axis, device=device)
        assert_product(dx, y, dout, axis)
        assert_product(dy, dout, x, axis)


@each_device
def test_the_gradients_are_the_change_in_the_result(device):
    x, y, dout = arrays((2, 3), "float64")
    dx, dy = cross.backward(x, y, dout, version="buggy", device=device)
    nudges = np.eye(6).reshape(6, 2, 3)  # the product is linear in each input, so these are exact
    np.testing.assert_allclose(dx.ravel(), [np.sum(dout * np.cross(nudge, y)) for nudge in nudges])
    np.testing.assert_allclose(dy.ravel(), [np.sum(dout * np.cross(x, nudge)) for nudge in nudges])


def test_the_default_axis_is_the_first_of_length_3():
    x, y, _ = arrays((2, 3, 3), "float32")
    assert_product(cross(x, y), x, y, 1)
    assert_product(cross(x.T, y.T), x.T, y.T, 0)


def test_int32_products_wrap_as_numpys_do():
    x, y, _ = (array * 10**6 for array in arrays((4, 3), "int32"))
    np.testing.assert_array_equal(cross(x, y), np.cross(x, y))


@each_device
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 3, 0)])
def test_empty_tensors_work(shape, device):
    x = np.zeros(shape, np.float32)
    results = cross(x, x, device=device), *cross.backward(x, x, x, device=device)
    assert [array.shape for array in results] == [shape] * 3
    assert cross.run(shape=shape, device=device).verdict == "clean"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"shape": "4,5"}, r"axis of length 3.*\[4, 5\] has none"),
        ({"shape": "4,3", "axis": 0}, "axis 0 of .* has 4"),
        ({"shape": "4,3", "axis": 2}, "no axis 2"),
        ({"shape": "4,3", "axis": "-3"}, "no axis -3"),
        ({"shape": "-4,3"}, "shape"),
        ({"axis": "1.5"}, "axis"),
        ({"dtype": "bool"}, "int32"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(LabkitError, match=words):
        cross.run(**settings)


def test_wrong_arrays_are_named():
    x = np.zeros((4, 3), np.float32)
    with pytest.raises(LabkitError, match=r"same shape.*y is \[1, 3\]"):
        cross(x, x[:1])
    with pytest.raises(LabkitError, match=r"same shape.*dout is \[3, 4\]"):
        cross.backward(x, x, x.T)
    with pytest.raises(LabkitError, match="y is float64"):
        cross(x, x.astype(np.float64))


def steps(**settings):
    parsed = cross.parse(settings)
    return cross.steps(cross.code("buggy", parsed), "buggy", parsed)


@pytest.mark.parametrize("guards", [True, False])
def test_the_default_size_fits_a_small_gpu(guards):
    jobs = wrapcheck.simulate_step(*steps()).jobs.values()
    assert max(gpu.bytes_needed(job, guards) for job in jobs) < 12e9


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_cupy_arrays_match_numpy(dtype):
    cupy = pytest.importorskip("cupy")
    for shape, axis in LAYOUTS[1:4]:
        x, y, dout = arrays(shape, dtype)
        on_gpu = [cupy.asarray(array) for array in (x, y, dout)]
        assert_product(cross(*on_gpu[:2], axis).get(), x, y, axis)
        dx, dy = cross.backward(*on_gpu, axis)
        assert_product(dx.get(), y, dout, axis)
        assert_product(dy.get(), dout, x, axis)


@pytest.mark.gpu
def test_cupy_arrays_match_pytorch():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    given = arrays((50, 3, 70), "float32")
    x, y, dout = (torch.tensor(array, requires_grad=True) for array in given)
    out = torch.linalg.cross(x, y, dim=1)
    on_gpu = [cupy.asarray(array) for array in given]
    ours = cross(*on_gpu[:2]), *cross.backward(*on_gpu)
    for got, want in zip(ours, (out, *torch.autograd.grad(out, (x, y), dout)), strict=True):
        np.testing.assert_allclose(got.get(), want.detach().numpy(), atol=1e-6)


@pytest.mark.gpu
def test_without_guard_pages_the_write_damages_a_neighbour():
    report = cross.run(backend="gpu", guards=False, shape="715827884,3")
    assert result(report) == ("bug", "wrong", "wrong")
    (neighbour,) = (tensor for tensor in report.tensors if tensor.name == "neighbour")
    assert any(span.state == "wrong" for span in neighbour.spans)
