"""Makes room for an inner axis. In a batch of 64, no sample has 2^31 elements before the search ends."""

import math
from collections.abc import Iterable
from dataclasses import replace

from wrapcheck.capture.held import Held, held
from wrapcheck.check.grow.call import Call
from wrapcheck.check.grow.tie import Tie
from wrapcheck.check.grow.trial import Trial


def with_room(trial: Trial, others: Iterable[Trial]) -> Call | None:
    """The call with a batch of one, if its batch kept the trial's axis short and the `others` allow it."""
    lead, call = trial.tie.parts[0], trial.tie.call
    if lead.kind != "axis" or trial.dry_runs.limit:
        return None
    shape = trial.tie.launcher(trial.dry_runs.top).tensors[lead.name].shape
    if math.prod(shape[lead.axis :]) > 2**32:
        return None
    for tie in (other.tie for other in others if other.tie.steps == "any"):
        places = [part.axis for part in tie.parts if part.kind == "axis" and part.name == lead.name]
        if places and max(places) < lead.axis:
            call = _shortest(replace(tie, call=call))
    return None if call is trial.tie.call else call


def _shortest(tie: Tie) -> Call:
    call, values = tie.call, tie.launcher(1).args.values()
    slots = []
    for (path, old), value in zip(call.arguments.slots, values, strict=True):
        if isinstance(old, Held) and (new := held(value)):
            value = replace(new, arrays=old.arrays, dtype=old.dtype, tracked=old.tracked)
        slots.append((path, value))
    return Call(call.function, replace(call.arguments, slots=slots), backward=call.backward)
