"""lerp's exercises."""

from pathlib import Path

from labkit.ops.domain import Domain, Size, modes
from labkit.ops.exercise import Candidate, Exercise

_BUGGY = Path(__file__).with_name("buggy.cu").read_text(encoding="utf-8")
_SIZES = ("out_size", "x_size", "y_size")
_WIDEN = [(f"int {name}", f"int64_t {name}") for name in _SIZES]
_GRADS = modes(grads=("both", "dx", "dy"))


def _weighted(weight: str, size: Size) -> Domain:
    return Domain(f"shape={{n}} {weight}", {"n": size}, modes=_GRADS)


_ANY_SIZE = Size(701, least=0)
_ONE_WEIGHT = _weighted("", _ANY_SIZE)

WIDEN = Exercise(
    name="lerp/widen",
    task="With a one-element weight, this kernel writes nothing once the output has 2^31 elements. "
    "Make it write every element of `dx` and `dy` for such a weight, at any size.",
    starter=_BUGGY,
    solution=Candidate(
        "Make all three sizes int64_t", _WIDEN, "Each size now arrives whole, as the index already did."
    ),
    half_fixes=(
        Candidate(
            "Make all three sizes unsigned",
            [(f"int {name}", f"unsigned {name}") for name in _SIZES],
            "`unsigned` has the same 32 bits. The limit only moves to 2^32, where the size becomes 0.",
        ),
        Candidate(
            "Make out_size int64_t",
            _WIDEN[:1],
            "The loop now runs, but `x_size` and `y_size` are still narrowed, and each guards a store.",
        ),
        Candidate(
            "Clamp out_size to INT_MAX, and drop the other two tests",
            [
                (" && i < x_size", ""),
                (" && i < y_size", ""),
                ("out_size = numel;", "out_size = numel < INT_MAX ? numel : INT_MAX;"),
            ],
            "Nothing overflows now, but the kernel stops early, and the end is never written.",
        ),
        Candidate(
            "Return before the loop",
            [("    GRID_LOOP(", "    return;\n    GRID_LOOP(")],
            "A kernel that does nothing cannot overflow. It is wrong at every size.",
        ),
    ),
    hints=(
        "The index `i` already has 64 bits. What is it compared with?",
        "Three comparisons stand between a thread and its stores. Each has a size on its right-hand side.",
    ),
    domains=[_ONE_WEIGHT, _weighted("weight={n}", Size(701, 5000))],
    examples=["shape=2^31", "shape=2^32"],
)

LAUNCHER = Exercise(
    name="lerp/launcher",
    task="The kernel is right now, but with a weight for each element the launch still fails at 2^31. "
    "Make the launcher work at any size, with either kind of weight.",
    starter=WIDEN.source(WIDEN.solution),
    solution=Candidate(
        "Make expanded int64_t",
        [("int expanded", "int64_t expanded")],
        "A size must keep its 64 bits in every variable that it passes through, on the host too.",
    ),
    half_fixes=(
        Candidate(
            "Make expanded unsigned",
            [("int expanded", "unsigned expanded")],
            "The count is no longer negative, but at 2^32 it is 0, and a grid of no blocks is refused.",
        ),
        Candidate(
            "Cast expanded to int64_t where it is used",
            [("out_size = expanded;", "out_size = int64_t(expanded);")],
            "The high bits were lost one line earlier. Widening afterwards only copies the sign into them.",
        ),
        Candidate(
            "Launch from numel",
            [("blocks_for(out_size", "blocks_for(numel")],
            "The launch works, but the kernel still gets the narrowed size. The failure is now silent.",
        ),
    ),
    hints=("The report names a line of the launcher, not of the kernel.", "Follow `numel` to `out_size`."),
    domains=[_weighted("weight={n}", _ANY_SIZE), _ONE_WEIGHT],
    examples=["shape=2^31 weight=2^31", "shape=2^32 weight=2^32"],
)

EXERCISES = (WIDEN, LAUNCHER)
