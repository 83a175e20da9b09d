"""Says where the data that was described may not be the data that the kernel got."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wrapcheck import interp
from wrapcheck.frontend import Built, Kernel
from wrapcheck.frontend.outline import directives
from wrapcheck.ir.program import ACCESSES, FIRST_TENSOR_WINDOW, Instruction
from wrapcheck.model.binding import Argument
from wrapcheck.model.launch import Launch, Launcher, Tensor, Unfilled, is_float
from wrapcheck.model.report import BUILDS, Report
from wrapcheck.words import number

_CHUNK = 2**20
_WHOLE_ARRAY = 2**28  # elements; of a larger array, as of a large formula, a sample is looked at


def cautions(tensors: Mapping[str, Tensor], simulations: Sequence[interp.Simulation]) -> list[str]:
    return [
        *_converted(tensors),
        *_zero_tables(simulations),
        *_unset_variables(simulations),
        *_crooked(simulations),
    ]


def doubted(report: Report, arguments: Iterable[Argument]) -> Report:
    """Finding nothing is not clean if a struct's member cannot hold its value."""
    for cell in (cell for argument in arguments for cell in argument.cells if report.verdict == "clean"):
        member, value = cell.member, cell.exact
        if member and value and not -(2 ** (8 * cell.size - 1)) <= value <= np.iinfo(member.dtype).max:
            message = (
                f"`{member.name}` is {value:,}, which does not fit in {member.dtype}. No harm was seen, "
                "but a member cannot be followed through every copy of its struct."
            )
            return replace(
                report, verdict="inconclusive", outcome=dict.fromkeys(BUILDS, "unknown"), message=message
            )
    return report


def is_idle(report: Report, launch: Launch | Launcher) -> bool:
    """Whether blocks ran, and no thread touched a tensor."""
    constants = launch.constants if isinstance(launch, Launch) else {}
    filled = [tensor for tensor in report.tensors if tensor.size and tensor.name not in constants]
    return bool(filled and report.evidence.blocks_total) and all(
        t.reach is None and not t.spans for t in filled
    )


def as_built(report: Report, kernel: Kernel, launch: Launch | Launcher) -> Report:
    """With what flags and macros leave open. They may even have left the kernel empty."""
    if isinstance(kernel, Built):
        report = replace(report, cautions=(*report.cautions, *[kernel.caution] * bool(kernel.caution)))
    elif not any(
        re.match(r"\s*#\s*if", line[0]) for text in kernel.texts.values() for line in directives(text)
    ):
        return report
    if report.verdict != "clean" or not is_idle(report, launch):
        return report
    message = (
        "No thread touches any tensor, so nothing was checked. The kernel may be empty for "
        f"{report.evidence.arch} or with these macros, or the launch may give it no work."
    )
    return replace(report, verdict="inconclusive", outcome=dict.fromkeys(BUILDS, "unknown"), message=message)


def _converted(tensors: Mapping[str, Tensor]) -> Iterator[str]:
    """For each fill with a value that its dtype cannot hold. Rounding to a float does not count."""
    for name, tensor in tensors.items():
        if isinstance(tensor.fill, Unfilled) or (tensor.is_array and tensor.fill.dtype == tensor.dtype):
            continue
        whole = tensor.is_array and tensor.size <= _WHOLE_ARRAY
        chunks = (np.arange(at, min(at + _CHUNK, tensor.size)) for at in range(0, tensor.size, _CHUNK))
        for index in chunks if whole else [tensor.sample()] * bool(tensor.size):
            with np.errstate(all="ignore"):
                given, held = np.broadcast_to(tensor.unconverted(index), index.shape), tensor.at(index)
            lost = np.isinf(held) & (abs(given) < np.inf) if is_float(tensor.dtype) else held != given
            lost &= ~np.isin(index, list(tensor.set))
            if lost.any():
                at = int(lost.argmax())
                yield (
                    f"The fill of `{name}` does not fit {tensor.dtype}, and was converted: "
                    f"{name}[{index[at]:,}] is {number(held.item(at))}, not {number(given.item(at))}."
                )
                break


def _zero_tables(simulations: Sequence[interp.Simulation]) -> Iterator[str]:
    """For each tensor of integers that was given no values, and whose values reach an address."""
    for simulation in simulations:
        for name, memory in simulation.tensors.items():
            tensor = memory.tensor
            bare = isinstance(tensor.fill, Unfilled) and not (tensor.range or tensor.set)
            table = bare and tensor.dtype.kind in "iu" and memory.was_read and not memory.was_written
            if table and (access := _indexed_by(simulation, name)):
                yield (
                    f"`{name}` is an index table ({access.place}), and had the default fill of zeros. "
                    "No other index was tried: give it a range, or its real values."
                )


def _unset_variables(simulations: Sequence[interp.Simulation]) -> Iterator[str]:
    """For each variable with a part that is only read, and that the host may have given another value."""
    for simulation in simulations:
        for window, symbol in enumerate(simulation.program.symbols, FIRST_TENSOR_WINDOW):
            memory = simulation.regions[window]
            if (
                memory.name in simulation.launch.constants
                or not (memory.read_mask & ~memory.written_mask).any()
            ):
                continue
            if symbol.initial is None and "$" not in symbol.name:  # else the compiler's, as for `Sum{}`
                yield (
                    f"The variable `{memory.name}` has no initialiser, and was read as zeros. "
                    'If the host fills it in, give its values in "constants".'
                )
            elif symbol.name in simulation.program.settable:
                yield (
                    f"The variable `{memory.name}` is not const, and was read with its initial value. "
                    'If the host overwrites it, give its values in "constants".'
                )


def _crooked(simulations: Sequence[interp.Simulation]) -> Iterator[str]:
    for simulation in simulations:
        if simulation.crooked:
            yield (
                f"In the debug build, {min(simulation.crooked, key=lambda i: i.id).place} accesses a local "
                "variable with a wider type than it is aligned for. That can fault under -G. It was let pass."
            )


def _indexed_by(simulation: interp.Simulation, tensor: str) -> Instruction | None:
    """An access whose address may depend on what a tensor holds."""
    program, places = simulation.program, simulation.places
    tainted: set[object] = {tensor, (tensor, None)}  # registers, regions, and places in them
    count = 0
    while count != len(tainted):
        count = len(tainted)
        for instruction in program.instructions:
            uses = not tainted.isdisjoint(instruction.sources)
            if instruction.kind in ACCESSES and instruction.sources[0] in tainted:
                return instruction
            for region, offset in places.get(instruction, ()):
                if uses and instruction.kind != "load":
                    tainted |= {region, (region, offset)}
                uses |= (
                    region in tainted
                    if offset is None
                    else not tainted.isdisjoint({(region, offset), (region, None)})
                )
            if uses:
                tainted.update(instruction.targets)
    return None
