"""What a simulation covered and what it did not, as one value."""

from dataclasses import dataclass
from enum import Flag, auto


class Gap(Flag):
    NONE = 0
    ITERATIONS = auto()  # some iterations of a loop were skipped
    VALUES = auto()  # so stored values may be off
    PROBES = auto()  # so the iteration that touches a probe may have been passed over


@dataclass(frozen=True)
class Coverage:
    blocks_run: int
    blocks_total: int
    gaps: Gap = Gap.NONE
    faulted: bool = False  # a fault ended the run
    gave_up: str | None = None  # why else it ended early, as a sentence
    unsupported: str | None = None  # code that cannot be run, whether or not a thread reached it
    stale: str | None = None  # the place of a value that skipping left out of date, if that value matters

    @property
    def sampled(self) -> bool:
        """Some blocks did not run."""
        return self.blocks_run < self.blocks_total

    @property
    def stopped(self) -> bool:
        return self.faulted or self.gave_up is not None

    @property
    def trips_skipped(self) -> bool:
        return Gap.ITERATIONS in self.gaps

    @property
    def whole(self) -> bool:
        """Every iteration of every thread ran, to its end."""
        return not (self.sampled or self.trips_skipped or self.stopped)

    @property
    def meets_probes(self) -> bool:
        """The blocks that ran have touched each probe that they ever would."""
        return not self.stopped and Gap.PROBES not in self.gaps

    def values_hold(self, summed: bool = False) -> bool:
        """What was stored is what a GPU would store. `summed`: in a tensor that any block may add to."""
        return Gap.VALUES not in self.gaps and not (summed and self.sampled)

    def out_of_date(self) -> str | None:
        """Why the iterations that ran are no fair sample of those that were skipped."""
        if self.stale is None:
            return None
        return (
            "A loop is too long to run in full, and other code depends on a value that is set on "
            f"{self.stale}. That value could overflow in the iterations that were skipped."
        )
