import ml_dtypes
import numpy as np
import pytest

import labkit
import wrapcheck
from labkit import LabkitError
from wrapcheck import gpu

lerp = labkit.op("lerp")
DTYPES = ["float16", "bfloat16", "float32", "float64"]
# The shapes of x, y and the weight.
SHAPES = [
    ((700,), (700,), (1,)),
    ((3, 200), (3, 200), (3, 200)),
    ((1,), (600,), (1,)),
    ((1, 3, 3), (70, 3, 1), (3,)),
    ((1,), (1,), (5,)),
    ((), (), ()),
    ((0, 3), (3,), (1,)),
]
# Settings, the outcome of both builds, the blamed source text, and what the machine holds there.
FAILURES = [
    ({"shape": 2**31}, "wrong", "int out_size", -(2**31)),
    ({"shape": 2281701379}, "wrong", "int out_size", -2013265917),
    ({"shape": 2**32}, "wrong", "int out_size", 0),
    ({"shape": 2**32 + 1}, "wrong", "int out_size", 1),
    ({"shape": 2281701379, "weight": 2281701379}, "launch_failed", "int expanded", -2013265917),
    ({"shape": 2**32, "weight": 2**32}, "launch_failed", "int expanded", 0),
    ({"shape": 2**32 + 1, "weight": 2**32 + 1}, "wrong", "int expanded", 1),
]
BROADCAST_FAILURES = [
    ({"shape": 1, "y": 2281701379}, "wrong", "int out_size", -2013265917),
    ({"shape": 1, "weight": 2281701379}, "launch_failed", "int expanded", -2013265917),
    (
        {"shape": "1,3,3", "y": "253522376,3,3", "weight": "1,3,3"},
        "launch_failed",
        "int expanded",
        -2013265912,
    ),
]


def assert_clean(report):
    assert (report.verdict, dict(report.outcome)) == ("clean", {"debug": "ok", "optimized": "ok"})


def draw(shapes, dtype):
    """x, y, the weight and dout."""
    random = np.random.default_rng(0)
    return [random.uniform(-1, 1, shape).astype(dtype) for shape in (*shapes, np.broadcast_shapes(*shapes))]


def gradient(shares, shape):
    """Adds each output's share to the input element that it was broadcast from."""
    source = np.broadcast_to(np.arange(np.prod(shape, dtype=int)).reshape(shape), shares.shape)
    return np.bincount(source.ravel(), shares.ravel(), np.prod(shape, dtype=int)).reshape(shape)


def assert_right(arrays, out, dx, dy):
    x, y, w, dout = (array.astype(np.float64) for array in arrays)
    dtype = arrays[0].dtype
    wanted = (1 - w) * x + w * y, gradient((1 - w) * dout, x.shape), gradient(w * dout, y.shape)
    for got, want in zip((out, dx, dy), wanted, strict=True):
        assert (got.dtype, got.shape) == (dtype, want.shape)
        terms = max(dout.size // max(want.size, 1), 1)
        eps = float(ml_dtypes.finfo(dtype).eps)
        np.testing.assert_allclose(got.astype(np.float64), want, rtol=2 * eps, atol=4 * eps * terms**0.5)


@pytest.mark.parametrize(("settings", "outcome", "blamed", "machine"), FAILURES + BROADCAST_FAILURES, ids=str)
def test_buggy_fails_and_fixed_does_not(settings, outcome, blamed, machine):
    report = lerp.run("buggy", **settings)
    assert (report.verdict, dict(report.outcome)) == ("bug", {"debug": outcome, "optimized": outcome})
    cause = report.findings[0]
    assert (cause.kind, cause.machine) == ("narrowing", machine)
    assert cause.exact == next(tensor.size for tensor in report.tensors if tensor.name == "dout")
    assert blamed in lerp.source("buggy").splitlines()[cause.line - 1]
    assert_clean(lerp.run("fixed", **settings))


@pytest.mark.parametrize("version", ["buggy", "fixed"])
@pytest.mark.parametrize("weight", [1, 2**31 - 1])
def test_int_max_elements_are_right(version, weight):
    assert_clean(lerp.run(version, shape=2**31 - 1, weight=weight))


def test_each_threshold_is_a_preset():
    presets = [lerp.parse(preset.settings) for preset in lerp.presets]
    for settings in [{"shape": 2**31 - 1}, *(row[0] for row in FAILURES)]:
        assert lerp.parse(settings) in presets


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_default_size_shows_the_bug_in_every_dtype(dtype):
    assert lerp.run(dtype=dtype).verdict == "bug"
    assert_clean(lerp.run("fixed", dtype=dtype))


@pytest.mark.parametrize("grads", ["dx", "dy"])
def test_one_gradient_alone_is_never_written(grads):
    report = lerp.run(shape=2**31, grads=grads)
    assert {finding.tensor for finding in report.findings if finding.kind == "unwritten"} == {grads}
    assert_clean(lerp.run("fixed", shape=2**31, grads=grads))


def test_just_past_2_32_only_the_front_is_written():
    (dx,) = (tensor for tensor in lerp.run(shape=2**32 + 2**30).tensors if tensor.name == "dx")
    assert {span.state for span in dx.spans if span.start < 2**30} == {"right"}
    assert {span.state for span in dx.spans if span.stop > 2**30} == {"unwritten"}
    assert not dx.strays


@pytest.mark.parametrize("weight", [1, 2**41])
def test_fixed_is_right_past_the_largest_grid(weight):
    assert_clean(lerp.run("fixed", shape=2**41, weight=weight))


def test_the_forward_pass_never_had_the_bug():
    assert_clean(lerp.run("buggy", shape=2**32 + 1, pass_="forward"))


def test_the_versions_differ_only_in_integer_types():
    assert lerp.source("upstream") == lerp.source("fixed")
    assert lerp.source("buggy").replace("int64_t", "int") == lerp.source("fixed").replace("int64_t", "int")


@pytest.mark.parametrize("settings", [{}, {"weight": 2281701379}, {"pass": "forward"}], ids=str)
def test_a_gpu_can_check_the_default_size_cheaply(settings):
    parsed = lerp.parse(settings)
    (step,) = lerp.steps(lerp.code("fixed", parsed), "fixed", parsed)
    assert max(map(gpu.bytes_needed, wrapcheck.simulate_step(step).jobs.values())) < 12e9


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_numpy_arrays_give_right_values(shapes, dtype):
    arrays = draw(shapes, dtype)
    assert_right(arrays, lerp(*arrays[:3]), *lerp.backward(*arrays))


def test_a_number_as_the_weight_and_strided_inputs():
    x = np.arange(12.0).reshape(3, 4).T
    np.testing.assert_array_equal(lerp(x, x[::-1], 0.25), 0.75 * x + 0.25 * x[::-1])
    np.testing.assert_array_equal(x, np.arange(12.0).reshape(3, 4).T)


def test_a_gradient_that_was_not_asked_for_is_none():
    arrays = draw(SHAPES[3], "float32")
    dx, dy = lerp.backward(*arrays)
    np.testing.assert_equal(lerp.backward(*arrays, grads="dx"), (dx, None))
    np.testing.assert_equal(lerp.backward(*arrays, grads="dy"), (None, dy))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lerp(np.ones(3), np.ones(4), 0.5), "do not broadcast"),
        (lambda: lerp(np.ones(3), np.ones(3, "float32"), 0.5), "y is float32"),
        (lambda: lerp(np.ones(3, "int32"), np.ones(3, "int32"), 0.5), "x is int32"),
        (lambda: lerp(np.ones(3), np.ones(3), 0.5, version="best"), "no version 'best'"),
        (lambda: lerp.backward(np.ones(3), np.ones(3), 0.5, np.ones(4)), "dout has shape"),
        (lambda: lerp.backward(np.ones(3), np.ones(3), 0.5, np.ones(3), grads="dz"), "grads cannot be"),
        (lambda: lerp.run(shape=5, weight=3), "do not broadcast"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(LabkitError, match=message):
        call()


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_cupy_arrays_give_right_values(dtype):
    import cupy

    for shapes in SHAPES:
        arrays = draw(shapes, dtype)
        on_gpu = [cupy.asarray(array) for array in arrays]
        assert_right(arrays, *(result.get() for result in (lerp(*on_gpu[:3]), *lerp.backward(*on_gpu))))


@pytest.mark.gpu
@pytest.mark.parametrize("shapes", [SHAPES[0], SHAPES[3]], ids=str)
def test_cupy_arrays_agree_with_pytorch(shapes):
    import cupy

    torch = pytest.importorskip("torch")
    arrays = draw(shapes, "float32")
    x, y, weight, dout = (torch.tensor(array, device="cuda") for array in arrays)
    out = torch.lerp(x.requires_grad_(), y.requires_grad_(), weight)
    out.backward(dout)
    on_gpu = [cupy.asarray(array) for array in arrays]
    for got, want in zip((lerp(*on_gpu[:3]), *lerp.backward(*on_gpu)), (out, x.grad, y.grad), strict=True):
        np.testing.assert_allclose(got.get(), want.detach().cpu().numpy(), rtol=1e-5, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize(("version", "size_type"), [("buggy", np.int32), ("fixed", np.int64)])
def test_the_plain_cupy_call_of_lesson_01(version, size_type):
    import cupy

    kernel = lerp.raw_kernel(version, dtype="float32")
    assert isinstance(kernel, cupy.RawKernel)
    weight, dout = cupy.full(1, 0.25, cupy.float32), cupy.arange(1, 9, dtype=cupy.float32)
    dx, dy, n = cupy.zeros_like(dout), cupy.zeros_like(dout), size_type(dout.size)
    kernel((1,), (512,), (weight, np.bool_(True), dout, dx, dy, n, n, n))
    np.testing.assert_array_equal([dx.get(), dy.get()], np.outer([0.75, 0.25], np.arange(1, 9)))


def test_a_number_typed_with_commas_is_said_to_have_been_read_as_a_shape():
    op = labkit.op("lerp")
    assert "write 2_147_483_648" in op.run(shape="2,147,483,648").notes[0]
    assert op.run(shape="3, 224, 224").notes == ()
