"""Floats are followed only as far as bounds, for the sake of the integers that come from them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wrapcheck.ir.isa import Operation, dtype_of, width
from wrapcheck.ir.isa.base import raw
from wrapcheck.model.dtypes import float_limits
from wrapcheck.prove import quotients
from wrapcheck.prove.arithmetic import limits, pick
from wrapcheck.prove.terms import Condition, Term, either_way, number, unknown
from wrapcheck.prove.values import Held, Number, Taint, real_of, taints_of

if TYPE_CHECKING:
    from wrapcheck.prove.compute import Step

_SCALARS = ("f16", "bf16", "f32", "f64")
_EXACT = {"add", "sub", "mul", "fma", "mad", "min", "max", "neg", "abs", "cvt"}
_NEARLY = {"div", "rcp", "sqrt"}  # a GPU may be a few last bits off
_FLUSHED = 2.0**-126  # a GPU may take anything smaller for 0
TOO_LARGE = "a float may be too large to hold every whole number"
Bounds = tuple[float, float]


def compute(step: "Step", inputs: list[Held]) -> list[Held]:
    """An instruction with a float among its operands or its results."""
    ratio = quotients.followed(step, inputs) if step.program.rounds_floats else None
    if ratio and step.operation.results[0][0] in "su":
        taints = taints_of(value for value in inputs if isinstance(value, Number))
        return [Number.of(width(step.operation.results[0]), ratio[0], False, taints)]
    results = _bounded(step, inputs)
    if ratio and isinstance(results[0], Number):
        results[0] = replace(results[0], ratio=(results[0].bits, *ratio))
    return results


def _bounded(step: "Step", inputs: list[Held]) -> list[Held]:
    operation, converts = step.operation, step.instruction.name == "cvt"
    numbers = [value for value in inputs if isinstance(value, Number)]
    taints = tuple(taint for taint in taints_of(numbers) if taint.kind == "rounding")
    result = operation.results[0]
    bounds: list[Bounds | None]
    if converts and operation.sign:
        seen = step.read(numbers[0], operation.sign == "s")
        step.ledger.sink(
            step.guard, step.instruction, "turned into a float", replace(seen, taints=_others(seen))
        )
        inputs, bounds = [seen], [(seen.machine.low, seen.machine.high)]
        accepted = step.ledger.rounds or step.instruction in step.ledger.marked
        if step.program.rounds_floats and step.program.takes_users_value(step.instruction) and not accepted:
            whole = _whole(result)
            why = "an integer may lose bits on becoming a float"
            taints += step.taint(~seen.machine.between(-whole, whole), why, "rounding")
        if step.ledger.mode == "guess":
            bounds = []
    else:
        pairs = zip(numbers, operation.sources, strict=False)
        bounds = [_inwards(real_of(v, type_), type_) if type_ in _SCALARS else None for v, type_ in pairs]
    if converts and result[0] in "su":
        whole = _whole(operation.sources[0])
        bounds[0] = bounds[0] if bounds[0] and np.isfinite(bounds[0]).all() else None
        accepted = step.ledger.rounds or step.instruction in step.ledger.marked
        small = bounds[0] and max(map(abs, bounds[0])) <= whole
        integer = _to_integer(step, bounds[0])
        if step.program.yields_integer(step.instruction) and not (small or accepted):
            taints += step.taint(~integer.exact.between(-whole, whole), TOO_LARGE, "rounding")
        return [replace(integer, taints=taints)]
    if step.instruction.name in (*_EXACT, "setp") and (folded := step.folded(inputs, taints)):
        return folded
    results: list[Held] = [
        either_way() if type_ == "pred" else Number.any(width(type_), taints) for type_ in operation.results
    ]
    if step.program.rounds_floats and result in _SCALARS and (ends := _bounds(step, bounds)):
        results[0] = replace(Number.any(width(result), taints), real=(result, *ends))
    if step.program.rounds_floats and operation.sources[0] in ("f32", "f64"):
        if isinstance(results[0], Condition) and operation.relation and len(inputs) == 2:
            _learn(operation, results[0], numbers, bounds)
        elif isinstance(results[0], Number) and step.instruction.opcode.replace(".ftz", "") == "cvt.f64.f32":
            results[0] = replace(results[0], compared=numbers[0].compared)  # it is the same number
    return results


def _learn(
    operation: Operation, result: Condition, pair: list[Number], bounds: Sequence[Bounds | None]
) -> None:
    """Notes what each answer of a comparison says of one operand, given the bounds of the other."""
    type_ = operation.sources[0]
    probes = np.array([[0, 1, 2, np.nan], [1, 1, 1, 1]], dtype_of(type_)).view(raw(type_))
    for own in (0, 1):
        answers = operation.run(probes[own], probes[1 - own])
        answers = answers[0] if isinstance(answers, tuple) else answers
        for when, (below, equal, above, nan) in ((result, answers), (~result, ~answers)):
            other = bounds[1 - own]
            if other is None or (nan and bounds[own] is None):
                continue
            low, high = other
            if not equal:
                low, high = math.nextafter(low, math.inf), math.nextafter(high, -math.inf)
            low, high = low - _FLUSHED, high + _FLUSHED
            pair[own].compared.append((when, -math.inf if below else low, math.inf if above else high))


def _inwards(bounds: Bounds | None, type_: str) -> Bounds | None:
    """The first and the last float of this type within these bounds."""
    if bounds is None or type_ != "f32":
        return bounds
    low, high = map(np.float32, bounds)
    if float(low) < bounds[0]:
        low = np.nextafter(low, np.float32(np.inf))
    if float(high) > bounds[1]:
        high = np.nextafter(high, np.float32(-np.inf))
    return float(low), float(high)


def _whole(type_: str) -> int:
    """Up to here, a float of this type holds every whole number."""
    return int(2 ** (float_limits(dtype_of(type_)).nmant + 1))


def _others(value: Number) -> tuple[Taint, ...]:
    return tuple(taint for taint in value.taints if taint.kind != "rounding")


def _bounds(step: "Step", given: Sequence[Bounds | None]) -> Bounds | None:
    """Each of these instructions is monotonic in each operand, either side of zero."""
    name, known = step.instruction.name, [ends for ends in given if ends]
    if name in ("min", "max") and len(known) == 1 == len(given) - 1 and "NaN" not in step.instruction.opcode:
        return (-math.inf, known[0][1]) if name == "min" else (known[0][0], math.inf)  # a NaN loses
    if name not in ("min", "max") and not np.isfinite(known).all():
        return None
    if name not in _EXACT | _NEARLY or len(known) < len(step.operation.sources):
        return None
    if name in ("div", "rcp") and known[-1][0] <= 0 <= known[-1][1]:
        return None
    results = _at_corners(step.operation, known).astype(np.float64)
    if name in ("min", "max"):
        return float(results.min()), float(results.max())
    if not np.isfinite(results).all():
        return None
    low, high = float(results.min()), float(results.max())
    low = 0.0 if name == "abs" and known[0][0] < 0 < known[0][1] else low
    slack = 2**-20 if name in _NEARLY else 0
    return low - abs(low) * slack, high + abs(high) * slack


def _at_corners(operation: Operation, bounds: Sequence[Bounds]) -> np.ndarray:
    columns = zip(zip(*itertools.product(*bounds), strict=True), operation.sources, strict=True)
    operands = [np.array(column, dtype_of(type_)).view(raw(type_)) for column, type_ in columns]
    return operation.run(*operands).view(dtype_of(operation.results[0]))


def _to_integer(step: "Step", bounds: Bounds | None) -> Number:
    """A GPU clamps what does not fit, which for a narrow type is a narrowing like any other."""
    type_ = step.operation.results[0]
    bits, (low, high) = width(type_), limits(width(type_), type_[0] == "s")
    if bounds and low <= bounds[0] and bounds[1] <= high:
        ends = _at_corners(step.operation, [bounds]).tolist()
        return Number.of(bits, unknown(*ends), plain=ends[1] < 2 ** (bits - 1))
    if (
        bits == 64
        or not step.program.yields_integer(step.instruction)
        or step.instruction in step.ledger.marked
    ):
        return Number.of(bits, unknown(low, high))
    exact = unknown(*limits(63, True))
    if bounds:
        exact = exact.within(int(bounds[0]) - 1, int(bounds[1]) + 1)
    held: Term = pick(
        step.guard, exact > high, number(high), pick(step.guard, exact < low, number(low), exact)
    )
    held = held.within(low, high)
    return Number(bits, held, held if step.ledger.mode == "machine" else exact, origin=step.instruction)
