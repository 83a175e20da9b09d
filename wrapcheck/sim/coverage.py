"""What a simulation covered and what it did not, as one value."""

from dataclasses import dataclass
from enum import Flag, auto


class Gap(Flag):
    NONE = 0
    TRIPS = auto()  # some trips of a loop were skipped
    VALUES = auto()  # so stored values may be off
    PROBES = auto()  # so the trip that touches a probe may have been passed over
    TOTALS = auto()  # so a running total that steers the loop fell behind
    SEARCH = auto()  # the search for more blocks ran out of steps


@dataclass(frozen=True)
class Coverage:
    blocks_run: int
    blocks_total: int
    gaps: Gap = Gap.NONE
    faulted: bool = False  # a fault ended the run
    gave_up: str | None = None  # why else it ended early, as a sentence
    unsupported: str | None = None  # code that cannot be run, whether or not a thread reached it

    @property
    def sampled(self) -> bool:
        """Some blocks did not run."""
        return self.blocks_run < self.blocks_total

    @property
    def stopped(self) -> bool:
        return self.faulted or self.gave_up is not None

    @property
    def trips_skipped(self) -> bool:
        return Gap.TRIPS in self.gaps

    @property
    def whole(self) -> bool:
        """Every trip of every thread ran, to its end."""
        return not (self.sampled or self.trips_skipped or self.stopped)

    @property
    def meets_probes(self) -> bool:
        """The blocks that ran have touched each probe that they ever would."""
        return not self.stopped and Gap.PROBES not in self.gaps

    def values_hold(self, summed: bool = False) -> bool:
        """What was stored is what a GPU would store. `summed`: in a tensor that any block may add to."""
        return Gap.VALUES not in self.gaps and not (summed and self.sampled)

    @property
    def doubt(self) -> str | None:
        """Why finding nothing would not show that the code is clean."""
        if self.gave_up:
            return self.gave_up
        if self.unsupported:
            return f"The kernel has code that the simulator cannot run: {self.unsupported}."
        if Gap.TOTALS in self.gaps:
            return (
                "A loop too long to run in full is steered by a running total, which skipping cannot follow."
            )
        return None
