"""Holds a launch's description against what the kernel got, and against what it did with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from wrapcheck import interp
from wrapcheck.check.reports import in_doubt
from wrapcheck.model.binding import Argument
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.errors import NoLaunch
from wrapcheck.model.launch import Tensor, Unfilled, Unknown
from wrapcheck.model.report import Report
from wrapcheck.model.words import number

_CHUNK = 2**20
_WHOLE_ARRAY = 2**28  # elements; of a larger array, as of a large formula, a sample is looked at


def with_members(report: Report, arguments: Iterable[Argument]) -> Report:
    """Finding nothing is not clean if a struct's member cannot hold its value."""
    for cell in (cell for argument in arguments for cell in argument.cells):
        member, value = cell.member, cell.exact
        if member and value and not -(2 ** (8 * cell.size - 1)) <= value <= np.iinfo(member.dtype).max:
            why = (
                f"`{member.name}` is {value:,}, which does not fit in {member.dtype}. No harm was seen, "
                "but a member cannot be followed through every copy of its struct."
            )
            return in_doubt(report, why, f"Give `{member.name}` a wider type.")
    return report


def is_idle(simulations: Sequence[interp.Simulation]) -> bool:
    """Whether kernels were given tensors, and no thread touched one."""
    given = [m for s in simulations for name, m in s.tensors.items() if name not in s.launch.constants]
    return bool(given) and not any(memory.was_touched or memory.footprint.strays for memory in given)


def with_idleness(report: Report, simulations: Sequence[interp.Simulation]) -> Report:
    if not is_idle(simulations) or any(simulation.coverage.stopped for simulation in simulations):
        return report
    advice = (
        "Look at the sizes that the kernel is given, and at its macros: it may be empty for "
        f"{report.evidence.arch}."
    )
    return in_doubt(report, "No thread touches any tensor, so nothing was checked.", advice)


def require_fills_fit(tensors: Mapping[str, Tensor]) -> None:
    """Refuses a fill with a value that its dtype cannot hold. Rounding to a float does not count."""
    for name, tensor in tensors.items():
        if (
            isinstance(tensor.fill, Unfilled | Unknown)
            or not tensor.size
            or (tensor.is_array and tensor.fill.dtype == tensor.dtype)
        ):
            continue
        whole = tensor.is_array and tensor.size <= _WHOLE_ARRAY
        chunks = (np.arange(at, min(at + _CHUNK, tensor.size)) for at in range(0, tensor.size, _CHUNK))
        for index in chunks if whole else [tensor.sample()]:
            with np.errstate(all="ignore"):
                given, held = np.broadcast_to(tensor.unconverted(index), index.shape), tensor.at(index)
            lost = np.isinf(held) & (abs(given) < np.inf) if is_float(tensor.dtype) else held != given
            lost &= ~np.isin(index, list(tensor.set))
            if lost.any():
                at = int(lost.argmax())
                raise NoLaunch(
                    f"the fill of `{name}` does not fit {tensor.dtype}: "
                    f"{name}[{index[at]:,}] would be {number(given.item(at))}"
                )


def cautions(simulations: Sequence[interp.Simulation]) -> Iterator[str]:
    for simulation in simulations:
        if simulation.crooked:
            yield (
                f"In the debug build, {min(simulation.crooked, key=lambda i: i.id).place} accesses a local "
                "variable with a wider type than it is aligned for. That can fault under -G. It was let pass."
            )
