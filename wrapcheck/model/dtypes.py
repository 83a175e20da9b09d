"""The types of a tensor's elements, and the ways in which people spell them."""

import contextlib
import re
import sys
from typing import Any

import numpy as np

from wrapcheck.model.errors import LabkitError

FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
EXTRA_FLOATS = ("bfloat16", *FLOAT8)  # NumPy itself lacks them
DTYPES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64", *EXTRA_FLOATS),
)
_OTHER_NAMES = {
    "bool": ("bool_", "int1"),
    "int16": ("short", "i16"),
    "uint16": ("unsigned short", "u16"),
    "int32": ("i32", "torch.int"),
    "uint32": ("u32", "unsigned", "unsigned int"),
    "int64": ("i64", "long long", "torch.long"),
    "uint64": ("u64", "unsigned long long", "size_t"),
    "uint8": ("unsigned char",),
    "float16": ("fp16", "f16", "half", "__half"),
    "bfloat16": ("bf16", "nv_bfloat16", "__nv_bfloat16"),
    "float32": ("fp32", "f32", "single", "torch.float"),
    "float64": ("fp64", "f64", "double"),
    "float8_e4m3fn": ("float8_e4m3", "fp8_e4m3", "e4m3", "fp8e4nv", "float8e4nv", "__nv_fp8_e4m3"),
    "float8_e5m2": ("fp8_e5m2", "e5m2", "fp8e5", "float8e5", "__nv_fp8_e5m2"),
}
_SPELLINGS = (
    {name: name for name in DTYPES}
    | {f"{name}_t": name for name in DTYPES if "int" in name}
    | {other: name for name, others in _OTHER_NAMES.items() for other in others}
)
_AMBIGUOUS = {
    "float": "float32 in C and PyTorch, but float64 in NumPy",
    "int": "int32 in C and PyTorch, but int64 in NumPy",
    "long": "int64 on Linux, but int32 on Windows",
    "i8": "int8 in Triton, but int64 in NumPy",
    "u8": "uint8 in Triton, but uint64 in NumPy",
    **dict.fromkeys(("float8", "fp8"), "float8_e4m3fn or float8_e5m2"),
}
_LIBRARY = re.compile(r"^(torch|numpy|np|cupy|cp|tl|paddle|jnp|ml_dtypes)\.|^(std|at|c10)::")


def dtype_of(given: Any) -> np.dtype[Any]:
    """The NumPy type for a dtype of NumPy or PyTorch, or for a name that can mean only one."""
    name = str(given).strip().lower()
    if given is not None and not isinstance(given, str):
        with contextlib.suppress(TypeError, ValueError):
            name = np.dtype(given).name
    bare = _LIBRARY.sub("", name)
    if exact := _SPELLINGS.get(name) or _SPELLINGS.get(bare):
        return extra_dtype(exact) if exact in EXTRA_FLOATS else np.dtype(exact)
    if bare in _AMBIGUOUS:
        raise LabkitError(f"the dtype {given!r} is ambiguous: it is {_AMBIGUOUS[bare]}. Write one of those.")
    raise LabkitError(f"unknown dtype {given!r}: use one of {', '.join(DTYPES)}")


def extra_dtype(name: str) -> np.dtype[Any]:
    """A float type that NumPy lacks. ml_dtypes takes most of a second to load, so it waits until now."""
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def float_limits(dtype: np.dtype[Any]) -> Any:
    """`np.finfo`, for those types too."""
    return np.finfo(dtype) if issubclass(dtype.type, np.floating) else sys.modules["ml_dtypes"].finfo(dtype)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or (dtype.kind == "V" and dtype.name in EXTRA_FLOATS)


def can_point_to(pointee: np.dtype[Any] | None, element: np.dtype[Any]) -> bool:
    """Bytes may view anything, a word may pack bytes, and an unsigned one any bits. Signs may differ."""
    if pointee is None or pointee == element or pointee.itemsize == 1:
        return True
    if pointee.kind in "iu" and element.itemsize == 1:
        return True
    if pointee.kind == "u" and pointee.itemsize >= element.itemsize:
        return True
    return pointee.kind in "iu" and element.kind in "iu" and pointee.itemsize == element.itemsize
