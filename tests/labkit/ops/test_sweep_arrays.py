"""The sweep's whole kernels on real arrays, against NumPy in float64. With a GPU, on CuPy arrays too."""

import ml_dtypes
import numpy as np
import pytest

import labkit
from labkit import LabkitError

FLOATS = ["float16", "bfloat16", "float32", "float64"]


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def call(request):
    """Calls an op with the arrays on the device under test, and brings the result back."""
    xp = pytest.importorskip(request.param)

    def back(result):
        if isinstance(result, list):
            return [back(piece) for piece in result]
        assert isinstance(result, bool | xp.ndarray | np.generic)
        return result.get() if hasattr(result, "get") else result

    def call(name, *args, **options):
        moved = (xp.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args)
        return back(labkit.op(f"sweep/{name}")(*moved, **options))

    return call


def draw(shape, dtype, seed=0, low=-1, high=1):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def assert_close(got, want, dtype):
    assert (got.dtype, got.shape) == (np.dtype(dtype), want.shape)
    tolerance = 2 * float(ml_dtypes.finfo(dtype).eps) * (1 if np.dtype(dtype).itemsize == 2 else 16)
    np.testing.assert_allclose(got.astype(float), want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("xs", "ys", "dtype"),
    [
        *(((3, 200), (200,), dtype) for dtype in FLOATS),
        *(
            (xs, ys, "float32")
            for xs, ys in [((700,), (700,)), ((5, 1, 3), (7, 1)), ((), ()), ((0, 3), (3,))]
        ),
    ],
)
def test_elementwise_grad(call, xs, ys, dtype):
    arrays = (
        draw(xs, dtype),
        draw(ys, dtype, 1),
        draw(ys, dtype, 2, 1, 2),
        draw(np.broadcast_shapes(xs, ys), dtype, 3),
    )
    ddx, ddy, y, out = (array.astype(float) for array in arrays)
    assert_close(call("elementwise_grad", *arrays), np.asarray((ddx - out * ddy) / y), dtype)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("rule", [{}, {"rtol": 0.3}, {"atol": 0.5, "equal_nan": True}])
def test_isclose_and_accuracy_check(call, dtype, rule):
    x, y = draw((3, 400), dtype), draw((3, 400), dtype, 1)
    x[0, :7], y[0, :7] = (
        [np.nan, np.nan, np.inf, np.inf, 1, np.inf, 0],
        [np.nan, 1, np.inf, -np.inf, np.inf, 1, 0],
    )
    want = np.isclose(x.astype(float), y.astype(float), **rule)
    np.testing.assert_array_equal(call("isclose", x, y, **rule), want)
    assert call("accuracy_check", x[want], y[want], **rule) is True
    one_more = want | (np.arange(want.size).reshape(want.shape) == np.flatnonzero(~want)[-1])
    assert call("accuracy_check", x[one_more], y[one_more], **rule) is False


@pytest.mark.parametrize(
    ("shape", "axis", "p", "dtype"),
    [
        ((2, 257), 1, 2, "float32"),
        ((4, 5, 6), 0, 1, "float64"),
        ((4, 5, 6), -2, 3, "float32"),
        ((0, 3), 1, 2, "float32"),
    ],
)
def test_renorm(call, shape, axis, p, dtype):
    x = draw(shape, dtype)
    others = tuple(a for a in range(x.ndim) if a != axis % x.ndim)
    norms = (abs(x.astype(float)) ** p).sum(others, keepdims=True) ** (1 / p)
    limit = float(np.median(norms)) or 1.0
    assert_close(call("renorm", x, p, axis, limit), x * (limit / np.maximum(norms, limit)), dtype)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unstack(call, axis):
    x = draw((2, 3, 4), "float16")
    np.testing.assert_array_equal(call("unstack", x, axis), np.moveaxis(x, axis, 0))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("reduction", ["batchmean", "mean", "sum", "none"])
def test_kldiv_loss_and_its_gradient(call, dtype, reduction):
    x, target = draw((7, 200), dtype, 0, -3, -2), draw((7, 200), dtype, 1, -0.2, 1)
    t = target.astype(float).clip(0)
    terms = t * (np.log(np.where(t > 0, t, 1)) - x)
    divisor = {"batchmean": 7, "mean": 1400}.get(reduction, 1)
    loss = terms if reduction == "none" else np.asarray(terms.sum() / divisor)
    assert_close(call("kldiv_loss", x, target, reduction), loss, dtype)
    dloss = draw(loss.shape, dtype, 2) * 100
    assert_close(call("kldiv_loss_grad", target, np.asarray(dloss), reduction), -t * dloss / divisor, dtype)


@pytest.mark.parametrize("name", ["frame", "stft"])
@pytest.mark.parametrize(
    ("shape", "width", "hop", "dtype"),
    [
        ((3, 101), 8, 3, "float16"),
        ((2, 2, 50), 4, 7, "float64"),
        ((9,), 9, 1, "float16"),
        ((0, 9), 2, 2, "float16"),
    ],
)
def test_framing_and_its_gradient(call, name, shape, width, hop, dtype):
    x = draw(shape, dtype)
    places = np.arange(width)[:, None] + np.arange(0, shape[-1] - width + 1, hop)
    np.testing.assert_array_equal(call(name, x, width, hop), x[..., places])
    dout, dx = draw(x[..., places].shape, dtype, 1), np.zeros(shape)
    np.add.at(dx, (..., places), dout.astype(float))
    assert_close(call(f"{name}_grad", dout, shape[-1], hop), dx, dtype)


def test_renorms_overrun_is_stopped(call):
    with pytest.raises(LabkitError, match=r"factors\[257\]"):
        call("renorm", draw((2, 257), "float32"), 2, 1, 1.0, version="buggy")


@pytest.mark.parametrize(
    ("name", "args", "complaint"),
    [
        ("isclose", (np.ones(3), np.ones(4)), "shapes must be equal"),
        ("elementwise_grad", (np.ones(3), np.ones(3), np.ones(3), np.ones(4)), "out has shape"),
        ("renorm", (np.ones(3), 0, 0, 1), "p must be above 0"),
        ("unstack", (np.ones(3), 1), "no axis 1"),
        ("kldiv_loss", (np.ones(3), np.ones(3), "most"), "reduction cannot be"),
        ("kldiv_loss_grad", (np.ones(3), np.ones(3)), "dloss has shape"),
        ("frame", (np.ones(9), 2, 0), "hop must be at least 1"),
        ("frame_grad", (np.ones((2, 3)), 100, 2), "not the frames"),
        ("fold", (np.ones(3),), "host arithmetic only"),
    ],
)
def test_bad_arrays_are_named(name, args, complaint):
    with pytest.raises(LabkitError, match=complaint):
        labkit.op(f"sweep/{name}")(*args)
