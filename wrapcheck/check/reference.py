"""Compares what a simulation stored with the right values, and maps each tensor."""

import random
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wrapcheck import interp
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.launch import MAX_THREADS, Array, Expect, Formula, Tensor, Unknown, close_to
from wrapcheck.model.report import Answer, Span, State, TensorMap

_ALL_ELEMENTS = 2**22  # up to this size, a launch that ran in full has every element checked
_MAX_SPANS = 256  # of each state


def probes(tensors: Mapping[str, Tensor], expect: Mapping[str, Expect], spread: int) -> dict[str, list[int]]:
    """The elements that must be accounted for: the ends, either side of 2^31 and 2^32, and some between."""
    found = {}
    for name in dict.fromkeys([*expect, *(name for name, tensor in tensors.items() if tensor.written)]):
        tensor, draw = tensors[name], random.Random(0)
        size, elements = tensor.size, tensor.elements
        wanted = {size - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, *(size * k // spread for k in range(spread))}
        if tensor.written:  # round numbers would miss a gap that recurs, as at the end of each block
            wanted |= {1, MAX_THREADS - 1, *(draw.randrange(size or 1) for _ in range(spread // 2))}
        index = np.array([index for index in wanted if 0 <= index < size], np.int64)
        found[name] = sorted(set(elements.place(elements.number(index)).tolist()))
    return found


def likely_blocks(simulation: interp.Simulation, expect: Mapping[str, Expect]) -> set[int]:
    """The block of each probe, if work item k goes to thread k. The prover takes over where it does not."""
    blocks: set[int] = set()
    for name, elements in simulation.probes.items():
        if not (expect or simulation.launch.tensors[name].written):
            continue
        index = np.array(elements[:64], np.int64)
        item = expect[name].item if name in expect else None
        items = item(index) if item and elements else index
        blocks.update((items // simulation.launch.threads % simulation.launch.blocks).tolist())
    return blocks


@dataclass
class Comparison:
    maps: list[TensorMap] = field(default_factory=list)
    bad: list[tuple[str, int, State]] = field(default_factory=list)  # the first of each kind in each tensor
    answer: Answer | None = None
    sure: bool = True  # every probe and every store could be judged
    unfound: list[str] = field(default_factory=list)  # probes whose block was not found
    answer_unknown: bool = False  # a skipped iteration may have held the element that decides it


def compare(
    simulation: interp.Simulation, expect: Mapping[str, Expect], never: Set[tuple[str, int | None]]
) -> Comparison:
    """`never` are the elements that no thread writes, as far as that has been shown."""
    result, coverage = Comparison(), simulation.coverage
    for name, memory in simulation.tensors.items():
        tensor, complete = memory.tensor, False
        index, values = memory.stored()
        states: dict[State, NDArray[Any]] = {"written": index}
        if name in expect and tensor.size:
            complete = coverage.whole and tensor.size <= _ALL_ELEMENTS
            due = np.arange(tensor.size) if complete else np.array(simulation.probes[name], np.int64)
            unwritten = np.array([at for own, at in never if own == name and at is not None], np.int64)
            missing = np.setdiff1d(np.union1d(due, unwritten), index, assume_unique=True)
            states = _judge(simulation, unwritten, memory, expect[name], missing, result)
            if expect[name].accumulated and tensor.size == 1:
                got = values if len(index) else tensor.at(np.zeros(1, np.int64))
                result.answer = _answer(
                    name, None if result.answer_unknown or coverage.stopped else got, expect[name]
                )
        spans = [span for state, chosen in states.items() for span in _spans(chosen, chosen, state)]
        if not spans and memory.was_read:
            spans = _spans(*memory.read_ranges(), "read")
        spans.sort(key=lambda span: span.start)
        strays = tuple(sorted(set(memory.footprint.strays)))
        reach = memory.footprint.reach
        result.maps.append(
            TensorMap(
                name,
                tensor.shape,
                tensor.dtype.name,
                tensor.size,
                tuple(spans),
                strays,
                reach,
                complete,
                memory.was_read,
                len(memory.kinds) > 1,
            )
        )
    return result


def untouched(tensors: Mapping[str, Tensor], expect: Mapping[str, Expect]) -> Comparison:
    """The tensors as they are if no kernel runs."""
    result, first = Comparison(), np.zeros(1, np.int64)
    for name, tensor in tensors.items():
        spans: tuple[Span, ...] = ()
        if name in expect and tensor.size:
            state: State = "unwritten"
            if expect[name].accumulated and tensor.size == 1:
                result.answer = _answer(name, tensor.at(first), expect[name])
                state = "right" if expect[name].matches(first, tensor.at(first))[0] else "wrong"
            elif expect[name].keeps_fill and tensor.size <= _ALL_ELEMENTS:
                every = np.arange(tensor.size)
                state = "right" if expect[name].matches(every, tensor.at(every)).all() else state
            spans = (Span(0, tensor.size, state),)
            if state != "right":
                result.bad.append((name, 0, state))
        result.maps.append(
            TensorMap(name, tensor.shape, tensor.dtype.name, tensor.size, spans, complete=bool(spans))
        )
    return result


def _answer(name: str, got: NDArray[Any] | None, expect: Expect) -> Answer:
    want = np.ravel(expect.values(np.zeros(1, np.int64)))[0].item()
    return Answer(name, None if got is None else got[0].item(), want)


def _judge(
    simulation: interp.Simulation,
    never: NDArray[Any],
    memory: interp.TensorMemory,
    expect: Expect,
    missing: NDArray[Any],
    result: Comparison,
) -> dict[State, NDArray[Any]]:
    (index, values), coverage = memory.stored(), simulation.coverage
    if expect.accumulated:
        if coverage.stopped or (
            not coverage.meets_probes and any(m.unread for m in simulation.tensors.values())
        ):
            result.sure, result.answer_unknown = False, not coverage.stopped
            return {"written": index}
        index, values = np.concatenate([index, missing]), np.concatenate([values, memory.tensor.at(missing)])
        order = np.argsort(index)
        index, values, missing = index[order], values[order], missing[:0]
    if expect.keeps_fill and len(missing):
        missing = missing[~expect.matches(missing, memory.tensor.at(missing))]
    certain = np.isin(missing, never)
    if not (certain.all() or coverage.meets_probes):
        missing, result.sure = missing[certain], False  # some thread might still have written the others
    elif coverage.sampled and not simulation.bugs():
        # With no wrap to explain a gap, the block that fills it may just not have been found.
        result.unfound += [f"{memory.name}[{element:,}]" for element in missing[~certain]]
        missing = missing[certain]
    if not (coverage.values_hold(summed=memory.accumulates) or expect.accumulated):
        result.sure = False
        states: dict[State, NDArray[Any]] = {"written": index, "unwritten": missing}
    else:
        right = expect.matches(index, values) if len(index) else np.zeros(0, bool)
        states = {"right": index[right], "wrong": index[~right], "unwritten": missing}
    faults: tuple[State, ...] = ("wrong", "unwritten")
    result.bad += [(memory.name, int(states[s][0]), s) for s in faults if len(states.get(s, ()))]
    return states


def _spans(first: NDArray[Any], last: NDArray[Any], state: State) -> list[Span]:
    """Joins sorted ranges that touch. Of very many, it keeps a selection: the rest count as not sampled."""
    if not len(first):
        return []
    last = np.maximum.accumulate(last)
    begins = np.flatnonzero(np.append(True, first[1:] > last[:-1] + 1))
    starts, stops = first[begins], np.append(last[begins[1:] - 1], last[-1]) + 1
    kept = np.linspace(0, len(starts) - 1, min(len(starts), _MAX_SPANS)).astype(int)
    return [
        Span(start, stop, state)
        for start, stop in zip(starts[kept].tolist(), stops[kept].tolist(), strict=True)
    ]


def expected(tensors: Mapping[str, Tensor], reference: Mapping[str, Formula]) -> dict[str, Expect]:
    if unknown := reference.keys() - tensors.keys():
        raise LabkitError(f"reference names {min(unknown)!r}, but the tensors are {', '.join(tensors)}")
    return {name: _expected(name, tensors[name], right) for name, right in reference.items()}


def _expected(name: str, tensor: Tensor, right: Formula) -> Expect:
    if not callable(right):
        raise LabkitError(f"the reference for {name!r} must be a function of the flat index")
    if not tensor.elements.nested:
        raise LabkitError(f"a reference for {name!r} needs a view whose axes neither overlap nor interleave")

    def in_view(index: Array) -> Array:  # its gaps keep their fill
        kept = tensor.wide(index) if is_float(tensor.dtype) else tensor.at(index)
        return np.where(tensor.elements.hold(index), right(index), kept)

    expect = close_to(in_view if tensor.strides else right, tensor.dtype)
    keeps_fill = bool(tensor.strides) or not isinstance(tensor.fill, Unknown)
    return replace(expect, keeps_fill=keeps_fill, required=True)
