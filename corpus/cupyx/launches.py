"""The pinned release's `cupyx`, over the installed CuPy."""

import cupy

from tools.corpus.launching import floats, hollow, load, tensor

hollow(
    r"cupyx\.scipy\.(signal|interpolate|ndimage|linalg|fft)"
)  # their __init__ files need cuBLAS or a build


def _floats(*shape, fill="pattern"):
    return floats(*shape, fill=fill, arrays="cupy")


def _doubles(*shape, fill="pattern"):
    return tensor(*shape, dtype="float64", fill=fill, arrays="cupy")


def _signal(name):
    return load(f"cupyx.scipy.signal._{name}")


def upfirdn(n, up=4):
    return _signal("upfirdn").upfirdn(_floats(up), _floats(n), up=up).reshape(n, up)


def upfirdn_rows(n, width=4096):
    return _signal("upfirdn").upfirdn(_floats(1), _floats(n, width))


def relative_maxima(n):
    _signal("peak_finding")._boolrelextrema(_floats(n), cupy.greater)


def relative_maxima_rows(n, width=4096):
    _signal("peak_finding")._boolrelextrema(_floats(n, width), cupy.greater)


def peak_prominences(n):
    peaks = tensor(2, dtype="int64", fill=[1, n - 2], arrays="cupy")
    zigzag = tensor(n, dtype="float32", fill=lambda i: i % 2, period=2, arrays="cupy")
    return _signal("peak_finding")._peak_prominences(zigzag, peaks, 5)[0]


def unit_impulse(n):
    return _signal("waveforms").unit_impulse(n, n - 1, "float32")


def lombscargle(n):
    function = _signal("spectral_impl")._lombscargle
    function(_doubles(4), _doubles(4), _doubles(n), _doubles(n), _doubles(1))


def bspline(n):
    knots, x, out = _doubles(8, fill=lambda i: i - 3.5), _doubles(n), _doubles(n, 1)
    load("cupyx.scipy.interpolate._bspline")._evaluate_spline(knots, _doubles(6, 1), 1, x, 0, True, out)


def iir_filter(n, width=1024):
    _signal("iir_utils").apply_iir(_floats(n, width), _floats(2))
