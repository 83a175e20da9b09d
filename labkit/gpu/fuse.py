"""Turns an elementwise NumPy formula into one CUDA kernel, by calling it on values that write C.

On CuPy arrays each operator is a kernel of its own: seconds of compiling, then a pass over memory each.
`cupy.fuse` does not follow NumPy's functions. What is not known here raises, and the caller uses arrays.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from labkit.launch import is_float

NAME = "labkit_formula"
_SOURCE = """
typedef unsigned long long U;
template <class To, class From> __device__ To view(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
__device__ float from_float16(unsigned short x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
__device__ unsigned short to_float16(double x) { unsigned short y; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(y) : "d"(x)); return y; }
__device__ float from_bfloat16(unsigned short x) { return view<float>((unsigned)x << 16); }
__device__ unsigned short to_bfloat16(float x) { unsigned b = view<unsigned>(x); return x != x ? 0x7fc0 : (b + 0x7fff + (b >> 16 & 1)) >> 16; }
template <class T> __device__ T floored(T rest, T b) { return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest; }
"""  # noqa: E501
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_COMPARISONS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">"}
_ANY = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (_COMPARISONS | {"greater_equal": ">="}).items()},
    **{"bitwise_and": "{0} & {1}", "bitwise_or": "{0} | {1}", "bitwise_xor": "{0} ^ {1}"},
    **{"logical_and": "{0} && {1}", "logical_or": "{0} || {1}", "logical_not": "!{0}"},
    **{"minimum": "{0} < {1} || {0} != {0} ? {0} : {1}", "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}"},
    "isnan": "{0} != {0}",
}
_INTEGER = _ANY | {
    # Through unsigned, to wrap as NumPy does: signed overflow is undefined here too.
    **{"add": "(U){0} + (U){1}", "subtract": "(U){0} - (U){1}", "multiply": "(U){0} * (U){1}"},
    **{"negative": "-(U){0}", "absolute": "{0} < 0 ? -(U){0} : {0}", "square": "(U){0} * (U){0}"},
    "invert": "~{0}",
    "left_shift": "(U){1} < 64 ? (U){0} << {1} : 0",
    "right_shift": "(U){1} < 8 * sizeof {0} ? {0} >> {1} : -({0} < 0)",
    "floor_divide": "{1} ? {0} / {1} - ({0} % {1} && ({0} < 0) != ({1} < 0)) : 0",
    "remainder": "{1} ? floored<long long>({0} % {1}, {1}) : 0",
}
_FLOAT = _ANY | {
    **{"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "divide": "{0} / {1}"},
    **{"negative": "-{0}", "absolute": "fabs({0})", "square": "{0} * {0}", "power": "pow({0}, {1})"},
    **{name: name + "({0})" for name in ("floor", "ceil", "trunc", "rint", "isinf", "isfinite", "sqrt")},
    **{name: name + "({0})" for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "tanh")},
    "remainder": "floored(fmod({0}, {1}), {1})",
    "floor_divide": "rint(({0} - floored(fmod({0}, {1}), {1})) / {1})",
}
_UNSIGNED = _INTEGER | {"remainder": "{1} ? {0} % {1} : 0"}
_OPERATIONS = {"b": _ANY | {"invert": "!{0}"}, "i": _INTEGER, "u": _UNSIGNED}


def source(formula: Callable[[Any, Any], Any], bits: np.dtype[Any]) -> str:
    """A kernel that sets `out[k] = formula(start + k, bits[k])` for every k below `count`."""
    lines: list[str] = []
    result = formula(Value(lines, np.dtype(np.int64), "start + k"), Value(lines, bits, "bits[k]"))
    pointers = f"const {_c_type(bits)}* bits, {_c_type(result.dtype)}* out"
    return "\n".join(
        [
            f'{_SOURCE}extern "C" __global__ void {NAME}(U start, U count, {pointers}) {{',
            "for (U k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += gridDim.x * blockDim.x) {",
            *lines,
            f"out[k] = {result.name};\n}}}}",
        ]
    )


class Value(NDArrayOperatorsMixin):
    """Stands for an array, and is a C variable that holds one element. Half types are rounded floats."""

    def __init__(self, lines: list[str], dtype: np.dtype[Any], code: str) -> None:
        self.lines, self.dtype, self.name = lines, dtype, f"v{len(lines)}"
        if _is_half(dtype):
            code = f"from_{dtype.name}(to_{dtype.name}({code}))"
        lines.append(f"const {_c_type(dtype)} {self.name} = ({_c_type(dtype)})({code});")

    def astype(self, dtype: Any) -> "Value":
        return self._cast(self, np.dtype(dtype))

    def view(self, dtype: Any) -> "Value":
        dtype = np.dtype(dtype)
        if dtype.itemsize != self.dtype.itemsize:
            raise TypeError("a view of another width is not elementwise")
        code = f"to_{self.dtype.name}({self.name})" if _is_half(self.dtype) else self.name
        if _is_half(dtype):
            return Value(self.lines, dtype, f"from_{dtype.name}({code})")
        return Value(self.lines, dtype, f"view<{_c_type(dtype)}>({code})" if dtype.kind != "b" else code)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __setitem__(self, where: Any, value: Any) -> None:
        if where is not ... and (where.dtype != bool or isinstance(value, Value)):
            raise TypeError("only a number can be assigned through a mask")
        new = self._cast(value, self.dtype)
        self.name = (new if where is ... else self._where(where, new, self)).name

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> "Value":
        if method != "__call__":
            raise TypeError(f"{method} is not elementwise")
        samples = [_sample(value) for value in inputs]
        with np.errstate(all="ignore"):
            dtype = ufunc(*samples).dtype
        common = np.result_type(*samples) if dtype.kind == "b" else dtype
        code = _OPERATIONS.get(common.kind, _FLOAT)[ufunc.__name__]
        result = Value(self.lines, dtype, code.format(*(self._cast(value, common).name for value in inputs)))
        if out:
            out[0][...] = result
        return out[0] if out else result

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return self._where(*args)
        if function is np.clip and not kwargs:
            return np.minimum(np.maximum(args[0], args[1]), args[2])
        if function in (np.empty_like, np.zeros_like, np.ones_like, np.full_like):
            (element,) = function(_sample(self), *args[1:], **kwargs)
            return self._cast(0 if function is np.empty_like else element, element.dtype)
        return NotImplemented

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("the elements are not known yet")

    __bool__ = __array__

    def _where(self, condition: Any, yes: Any, no: Any) -> "Value":
        dtype = np.result_type(_sample(yes), _sample(no))
        parts = self._cast(condition, np.dtype(bool)), self._cast(yes, dtype), self._cast(no, dtype)
        return Value(self.lines, dtype, "{} ? {} : {}".format(*(part.name for part in parts)))

    def _cast(self, value: Any, dtype: np.dtype[Any]) -> "Value":
        if isinstance(value, Value):
            return Value(self.lines, dtype, value.name)
        number = np.array(value, dtype).reshape(())
        if is_float(dtype):
            return Value(self.lines, dtype, f"view<double>({number.astype(np.float64).view(np.uint64)}ull)")
        return Value(self.lines, dtype, f"{int(number) % 2**64}ull")


def _sample(value: Any) -> Any:
    """Something that NumPy gives the same result type for."""
    return np.ones(1, value.dtype) if isinstance(value, Value) else value


def _is_half(dtype: np.dtype[Any]) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def _c_type(dtype: np.dtype[Any]) -> str:
    if is_float(dtype):
        return "double" if dtype.itemsize == 8 else "float"
    integer = _INTEGERS[dtype.itemsize]
    return {"b": "bool", "i": f"signed {integer}", "u": f"unsigned {integer}"}[dtype.kind]
