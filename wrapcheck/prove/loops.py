"""Every iteration of a loop at once.

A short loop is unrolled. For any other, a first pass guesses what holds at the start of iteration k: which
values are `start + k * step`, what bounds the rest, and what let iteration k - 1 go on. A second pass assumes
that, and must show it of iteration k + 1. A guess that fails is dropped, so only the second pass has to be
right.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from wrapcheck.ir.program import Loop
from wrapcheck.prove.ledger import Access, Iterated, NoProof
from wrapcheck.prove.memory import LOCAL
from wrapcheck.prove.products import can_expand, expanded
from wrapcheck.prove.terms import FALSE, Condition, Guard, Term, Unknown, all_of, number, unknown
from wrapcheck.prove.values import Held, Name, Number, Path, anything_like

if TYPE_CHECKING:
    from wrapcheck.prove.walk import Walk, Ways

_MAX_UNROLLED = 16_000  # instructions, over all iterations of a loop whose count is known
_MAX_PEELED = 66  # iterations of one whose count is not
ENDLESS = 2**64  # iterations
_HUGE = 2**160  # beyond anything that so many iterations can add up to
_CARRIED = "carried round a loop"
Bound = tuple[Name, int, Term, int]  # at the start of iteration k, sign * value <= base + k * step


@dataclass
class _Guess:
    steps: dict[Name, Term] = field(default_factory=dict)  # of the values that go in a straight line
    nonaffine: dict[Name, frozenset[int]] = field(
        default_factory=dict
    )  # other integers, and where they point
    plain: list[Name] = field(default_factory=list)  # floats, bits and conditions: they may be anything
    negative: set[Name] = field(default_factory=set)  # those of them that may become a negative number
    bounds: list[Bound] = field(default_factory=list)
    went_on: list[tuple[Term, Term]] = field(
        default_factory=list
    )  # if iteration k goes on, base + k * step <= 0

    @property
    def last_iteration(self) -> int:
        ends = [max(-base.low // step.low + 1, 0) for base, step in self.went_on if step.low > 0]
        return min([ENDLESS, *ends])


def run(walk: "Walk", loop: Loop, path: Path) -> "Ways":
    return _Loop(walk, loop).run(path)


class _Loop:
    def __init__(self, walk: "Walk", loop: Loop) -> None:
        self.walk, self.loop, self.ledger = walk, loop, walk.ledger
        self.blocks = sorted(loop.body, key=lambda block: block.rank)
        code = [instruction for block in self.blocks for instruction in block.steps]
        self.size, self.first = len(code), walk.first_of(self.blocks)
        self.assigned = dict.fromkeys(t for i in code for t in i.targets if t in loop.header.live)
        self.iterated: Iterated | None = None
        self.done = 0  # iterations that were unrolled
        self.fills_an_array = False  # in local memory, with what may be indices

    def iteration(self, path: Path, count: Term) -> tuple[Path | None, "Ways"]:
        """The path that goes on to the next iteration, and those that leave."""
        outer = self.ledger.iterations
        self.ledger.iterations = (*outer, (self.loop, count + self.done))
        ways = self.walk.through(self.blocks, Path(path.guard, dict(path.held)))
        self.ledger.iterations = outer
        again = ways.pop(self.loop.header, None)
        return Path.join(again) if again else None, ways

    def tried(self, path: Path) -> Path | None:
        """An iteration that only serves a guess."""
        mode, count = self.ledger.mode, len(self.ledger.entries)
        self.ledger.mode = "guess"
        again, _ = self.iteration(path, number(0))
        stores = (e for e in self.ledger.entries[count:] if isinstance(e, Access) and e.window == LOCAL)
        self.fills_an_array |= any(e.offset.parts and not all(v.opaque for v in e.stored) for e in stores)
        self.ledger.mode, self.ledger.entries[count:] = mode, []
        return again

    def run(self, start: Path) -> "Ways":
        guess, exits, path = self.guess(start), list["Ways"](), start
        known = (guess.last_iteration + 1) * self.size <= _MAX_UNROLLED
        worth = (
            guess.nonaffine and (guess.last_iteration < _MAX_PEELED or guess.last_iteration == ENDLESS)
        ) or (known and self.fills_an_array)
        for _ in range(
            (guess.last_iteration + 1 if known else _MAX_PEELED) if worth or guess.last_iteration <= 1 else 0
        ):
            again, ways = self.iteration(path, number(0))
            exits.append(ways)
            if again is None:
                return _together(exits)
            self.done, path = self.done + 1, again
            if ways and guess.last_iteration > 8:  # threads leave at different iterations
                break
        ways = _together([*exits, self.every_iteration(path, self.guess(path) if self.done else guess)])
        if len(ways) == 1 and self.iterated:
            ((to, paths),) = ways.items()
            ways = {to: [Path.join(paths)]}
            members = ways[to][0].guard.condition.members
            self.iterated.on_leaving = tuple(m for m in members if m.mentions(self.iterated.count))
        return ways

    def guess(self, start: Path) -> _Guess:
        carried: dict[Name, None] = dict.fromkeys(self.assigned)
        while True:
            age = Unknown(0, 0).age
            before = {name: _any_value(start.held[name]) for name in carried if name in start.held}
            again = self.tried(Path(start.guard, start.held | before))
            if again is None:
                return _Guess(went_on=[(number(1), number(1))], plain=list(carried))
            if not (more := self.changed(start, again, carried)):
                break
            carried |= dict.fromkeys(more)
        guess, lines = _Guess(), dict[Unknown, tuple[Term, Term]]()

        def as_step(term: Term) -> Term | None:
            """The same sum, if no iteration changes it."""
            if all(u.fixed_at < age for u in term.unknowns) and can_expand(term, unknown(0, 1)):
                return start.guard.tighten(Term(*term.key))
            return None

        for name in carried:
            old, new, first = before.get(name), again.held.get(name), start.held.get(name)
            if not (isinstance(old, Number) and isinstance(new, Number) and isinstance(first, Number)):
                guess.plain.append(name)
            elif step := as_step(again.guard.tighten(new.exact - old.exact)):
                guess.steps[name], lines[old.exact.parts[0][0]] = step, (first.exact, step)
            elif new.opaque:
                guess.plain.append(name)
            else:
                guess.nonaffine[name] = first.into | new.into

        def line(term: Term) -> tuple[Term, Term]:
            """Its value on the first iteration and its step, which is 0 unless the sum is affine."""
            if not all(u in lines or u.fixed_at < age for u, _ in term.parts):
                return term, number(0)
            base = sum((lines.get(u, (u.term,))[0] * f for u, f in term.parts), number(term.offset))
            return base, sum((lines[u][1] * f for u, f in term.parts if u in lines), number(0))

        for name in list(guess.nonaffine):  # one that is worked out afresh from a counter, on each iteration
            (second, step), was = line(_integer(again, name)), before[name]
            if (
                step.constant != 0
                and isinstance(was, Number)
                and (second - _integer(start, name)).key == step.key
            ):
                guess.steps[name], lines[was.exact.parts[0][0]] = step, (_integer(start, name), step)
                del guess.nonaffine[name]
        for base, step in map(line, _tests(again.guard.condition, start.guard.condition)):
            if step.high > 0:
                guess.went_on.append((start.guard.tighten(base), step))
        return guess

    def changed(self, start: Path, again: Path, carried: dict[Name, None]) -> list[Name]:
        cells = (name for name in start.held if isinstance(name, tuple) and name not in carried)
        return [cell for cell in cells if again.held.get(cell) is not start.held[cell]]

    def bounds(self, start: Path, guess: _Guess) -> Iterator[Bound]:
        """From one more iteration, with the nonaffine values as they start: how far and how fast they go."""
        count = unknown(0, guess.last_iteration)
        path = self.state(start, replace(guess, nonaffine={}), count)
        again = path and self.tried(path)
        firsts = {name: _integer(start, name) for name in guess.nonaffine}
        for name, first in firsts.items():
            new = again.held.get(name) if again else None
            if again and isinstance(new, Number):
                after = again.guard.tighten(new.exact)
                for sign in (1, -1):
                    yield name, sign, first * sign, max(again.guard.tighten((after - first) * sign).high, 0)
                    yield name, sign, number(max((first * sign).high, (after * sign).high)), 0
                    yield from ((name, sign, other * sign, 0) for other in firsts.values() if len(firsts) < 4)
                yield name, -1, number(0), 0

    def state(self, start: Path, guess: _Guess, count: Term) -> Path | None:
        """What the guess says of the start of iteration `count`."""
        held, facts = (
            dict(start.held),
            [(count <= 0) | all_of(base + expanded(count - 1, step) <= 0 for base, step in guess.went_on)],
        )
        for name, step in guess.steps.items():
            first = _number(start, name)
            held[name] = (
                first
                if step.constant == 0
                else replace(
                    Number.of(first.bits, first.exact + expanded(count, step), False), into=first.into
                )
            )
        for name, into in guess.nonaffine.items():
            limits = [(sign, base + count * step) for own, sign, base, step in guess.bounds if own == name]
            low, high = (
                min([_HUGE, *(end.high for sign, end in limits if sign == side)]) for side in (-1, 1)
            )
            term = unknown(-low, high)
            facts += [term * sign <= end for sign, end in limits]
            held[name] = replace(Number.of(_number(start, name).bits, term, False), into=into)
        for name in guess.plain:
            if name in held:
                held[name] = value = anything_like(held[name])
                if name in guess.negative and isinstance(value, Number):
                    held[name] = replace(value, plain=False)
        guard = start.guard.given(all_of(facts))
        return Path(guard, held) if guard else None

    def every_iteration(self, start: Path, guess: _Guess) -> "Ways":
        ledger = self.ledger
        for name in (*guess.steps, *guess.nonaffine, *guess.plain):
            if guess.steps.get(name, number(1)).constant != 0 and name in start.held:
                self.hand_on(start.guard, start.held[name], name in guess.plain)
        if guess.nonaffine:
            guess.bounds = [
                b for b in self.bounds(start, guess) if self.holds(start.guard, b, start, number(0))
            ]
        while True:
            count, entries = unknown(0, guess.last_iteration), len(ledger.entries)
            path = self.state(start, guess, count)
            if path is None:
                raise NoProof("a loop could not be followed", self.first)
            again, ways = self.iteration(path, count)
            if again is None or ledger.mode != "prove" or not self.weaken(start, again, guess, count):
                break
            del ledger.entries[entries:]
        if count.parts and ledger.mode == "prove":
            self.iterated = Iterated(count.parts[0][0], again.guard.condition if again else FALSE)
            ledger.loops.append(self.iterated)
        if again and guess.went_on:  # with a step of 0, the loop may never end
            ledger.require(
                again.guard,
                all_of(step <= 0 for _, step in guess.went_on),
                self.first,
                "a loop may not end",
                "lead",
            )
        outer, ledger.iterations = ledger.iterations, (*ledger.iterations, (self.loop, count + self.done))
        for name, value in again.held.items() if again else ():
            if again and value is not start.held.get(name):
                self.hand_on(again.guard, value, name not in guess.steps and name not in guess.nonaffine)
        ledger.iterations = outer
        return ways

    def hand_on(self, guard: Guard, value: Held, as_bits: bool) -> None:
        if isinstance(value, Number) and as_bits:
            self.ledger.let_go(guard, self.first, _CARRIED, value)
        elif isinstance(value, Number):
            self.ledger.sink(guard, self.first, _CARRIED, value)

    def holds(self, guard: Guard, bound: Bound, path: Path, count: Term) -> bool:
        name, sign, base, step = bound
        return self.ledger.surely(guard, guard.tighten(_integer(path, name)) * sign <= base + count * step)

    def weaken(self, start: Path, again: Path, guess: _Guess, count: Term) -> bool:
        """Drops what does not hold of the next iteration. False if all of it does."""
        guard, size = again.guard, _size(guess)
        carried = dict.fromkeys((*guess.steps, *guess.nonaffine, *guess.plain))
        lost = [name for name in (*guess.steps, *guess.nonaffine) if name not in again.held]
        if more := self.changed(start, again, carried) + lost:
            for name in more:
                guess.steps.pop(name, None), guess.nonaffine.pop(name, None)
                self.hand_on(start.guard, start.held[name], True)
            guess.plain, guess.bounds = guess.plain + more, [b for b in guess.bounds if b[0] not in more]
            return True
        for name, step in list(guess.steps.items()):
            first, new = _number(start, name), _number(again, name)
            straight = self.ledger.surely(guard, new.exact.equals(first.exact + expanded(count + 1, step)))
            if not straight or (step.constant == 0 and first.plain and not new.plain):
                self.hand_on(start.guard, first, False)
                guess.nonaffine[name] = first.into | new.into
                del guess.steps[name]
        values = ((name, again.held.get(name)) for name in guess.plain)
        guess.negative |= {name for name, new in values if isinstance(new, Number) and new.may_be_negative}
        guess.bounds = [bound for bound in guess.bounds if self.holds(guard, bound, again, count + 1)]
        guess.went_on = [
            (b, s) for b, s in guess.went_on if self.ledger.surely(guard, b + expanded(count, s) <= 0)
        ]
        return _size(guess) != size


def _size(guess: _Guess) -> tuple[int, ...]:
    return len(guess.steps), len(guess.bounds), len(guess.went_on), len(guess.negative)


def _any_value(value: Held) -> Held:
    if not isinstance(value, Number):
        return anything_like(value)
    return replace(Number.of(value.bits, unknown(-_HUGE, _HUGE), False), into=value.into)


def _number(path: Path, name: Name) -> Number:
    value = path.held[name]
    assert isinstance(value, Number)
    return value


def _integer(path: Path, name: Name) -> Term:
    return _number(path, name).exact


def _tests(condition: Condition, known: Condition) -> Iterator[Term]:
    """Sums that seem to be at most 0 while the loop goes on. For `i != n`, those of `i < n` and `i > n`."""
    for member in condition.members:
        sides = [member] if member.kind == "at most" else [~side for side in (~member).members]
        if member not in known.members and len(sides) <= 2:
            yield from (Term(side.content[0], -side.content[1]) for side in sides if side.kind == "at most")


def _together(exits: list["Ways"]) -> "Ways":
    ways: Ways = {}
    for part in exits:
        for to, paths in part.items():
            ways.setdefault(to, []).extend(paths)
    return ways
