"""Turns what a launch gives for `__constant__` and `__device__` variables into their bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import Launch, Struct, Tensor, Unfilled
from wrapcheck.model.structs import Member, as_declared, as_in_c, holds_only


def bind_constants(variables: Mapping[str, tuple[int, Member | None]], launch: Launch) -> dict[str, Tensor]:
    """`variables` has the bytes, and the type if that is known, of each that the kernel uses."""
    bound = {}
    for name, value in launch.constants.items():
        if name not in variables:
            raise LabkitError(
                f"the kernel uses no variable called {name!r}; it uses: {', '.join(variables) or 'none'}"
            )
        if name in launch.args:
            raise LabkitError(f"an argument and a constant are both called {name!r}: rename the argument")
        try:
            bound[name] = _bound(name, value, *variables[name])
        except LabkitError as error:
            raise LabkitError(f"constant {name!r}: {error}") from None
    return bound


def _bound(name: str, value: Any, size: int, declared: Member | None) -> Tensor:
    if isinstance(value, tuple) and len(value) == 2:
        value = Tensor(np.size(value[1]), value[0], np.ravel(np.array(value[1], object)).tolist())
    if isinstance(value, Struct):
        tensor = _laid_out(name, value, declared)
    elif not isinstance(tensor := value, Tensor):
        raise LabkitError("it must be a Tensor, an array, a Struct or a (dtype, value) pair")
    elif isinstance(tensor.fill, Unfilled) and not (tensor.range or tensor.set):
        raise LabkitError("it needs a fill or a range")
    elif declared and tensor.dtype != np.uint8 and not holds_only(declared, tensor.dtype):
        raise LabkitError(f"it is given as {tensor.dtype}, but the variable's type is `{declared.type}`")
    elif declared and not _keeps_sign(tensor, declared):
        raise LabkitError(f"it has a value that does not fit in its type, `{declared.type}`")
    if size not in (0, tensor.nbytes):  # an extern array may have no size
        raise LabkitError(f"it has {tensor.nbytes:,} bytes, but the variable has {size:,}")
    return tensor


def _keeps_sign(tensor: Tensor, declared: Member) -> bool:
    """Whether unsigned values stay what they are in a variable that is signed. Bytes are only bytes."""
    if (
        declared.dtype is None
        or (tensor.dtype.kind, declared.dtype.kind) != ("u", "i")
        or tensor.dtype == np.uint8
    ):
        return True
    values = [*tensor.at(tensor.sample()).tolist(), *tensor.set.values(), *(tensor.range or ())]
    return bool(max(values, default=0) <= np.iinfo(declared.dtype).max)


def _laid_out(name: str, struct: Struct, declared: Member | None) -> Tensor:
    fields, size, _ = as_in_c(struct, name)
    if declared:
        fields, size = as_declared(declared, fields), declared.size * declared.count
    data = np.zeros(size, np.uint8)
    for field in fields:
        if isinstance(field.value, Tensor) or field.bits:
            what = "a bit field" if field.bits else "a pointer"
            raise LabkitError(f"field {field.path} is {what} in a constant, which is not supported")
        if field.dtype:
            held = Tensor(1, field.dtype, [field.value]).fill
            data[field.offset : field.offset + field.size] = held.view(np.uint8)
    return Tensor.of(data)
