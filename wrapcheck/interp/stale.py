"""What skipped iterations leave out of date, and what depends on that.

A finding that depends on such a value is dropped, because a GPU would hold another value there. No verdict
rests on this module: a launch with skipped iterations is clean only if the prover proves it.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from wrapcheck.interp.coverage import Gap
from wrapcheck.interp.induction import Facts
from wrapcheck.interp.memory import TensorMemory
from wrapcheck.ir import pointers
from wrapcheck.ir.dependence import Dependence, Place
from wrapcheck.ir.program import Instruction
from wrapcheck.ir.sinks import sinks_of
from wrapcheck.model.dtypes import is_float

if TYPE_CHECKING:
    from wrapcheck.interp.state import Batch


class Loss(NamedTuple):
    instruction: Instruction  # it sets the register, or makes the store
    register: str | None
    # "carried" goes from iteration to iteration, as a running total does. "moving" is a store to a new place
    # in each iteration. "gated" is a store to one place that only some iterations make.
    kind: Literal["carried", "moving", "gated"]


def losses_of(facts: Facts, registers: frozenset[str]) -> frozenset[Loss]:
    """What a jump over a loop's iterations loses, if it does not advance these carried registers."""
    graph, found = facts.graph, set[Loss]()
    for name in registers:
        setters = graph.setters[name]
        feeds_itself = name in graph.behind([source for setter in setters for source in setter.sources])
        if feeds_itself or not facts.gated.isdisjoint(setters):  # otherwise the next iteration sets it anew
            found.add(Loss(setters[-1], name, "carried"))
    for store in graph.accesses:
        if store.kind == "load" or store.library:
            continue
        if store in facts.accesses:
            found.add(Loss(store, None, "moving"))
        elif not graph.sets[store].isdisjoint(graph.carried):
            found.add(Loss(store, None, "carried"))
        elif store in facts.gated:
            found.add(Loss(store, None, "gated"))
    return frozenset(found)


class Stale:
    def __init__(self, batch: "Batch") -> None:
        self.batch = batch
        self.losses: frozenset[Loss] = frozenset()  # of the jumps so far
        self.genuine: set[int] = set()  # origins that wrapped before their values went out of date
        self._flows: dict[tuple[frozenset[Loss], int], tuple[Dependence[Loss], frozenset[Loss]]] = {}

    def matter(self, losses: frozenset[Loss]) -> frozenset[Loss]:
        """Those of these that may reach a sink. A gated store counts only once a finding depends on it."""
        lasting = frozenset(loss for loss in losses if loss.kind != "gated")
        return self._flow(lasting)[1] if lasting else lasting

    def note(self, losses: frozenset[Loss]) -> None:
        """A jump has been made."""
        for loss in losses - self.losses:
            value = self.batch.group.registers.get(loss.register or "")
            if value and value.shadow:
                self.genuine |= set(np.unique(value.shadow.left_signed).tolist()) - {0}
            if loss.kind == "gated":
                self._note_output(loss.instruction)
        self.losses |= losses
        if reaching := self.matter(losses):
            self._report([loss for loss in reaching if loss.kind == "carried" and self._is_narrow(loss)])

    def explains(self, instruction: Instruction, origin: int, sink: str | None) -> bool:
        """Whether a fault or a finding here may come of a value that is out of date."""
        if not self.losses or origin in self.genuine:
            return False
        flow, code = self._flow(self.losses)[0], self.batch.simulation.program.instructions
        if origin:
            sources = code[origin - 1].sources if origin <= len(code) else ()
        else:
            sources = instruction.sources[: 1 if sink == "address" else None]
        if causes := flow.of(sources) | flow.control[instruction]:
            self._report(list(causes))
        return bool(causes)

    def _note_output(self, store: Instruction) -> None:
        """A skipped iteration may have changed an output. A flag that has already been set cannot change."""
        simulation, tensors = self.batch.simulation, set(self._tensors(store))
        if not any(memory.name in simulation.outputs for memory in tensors):
            return
        program = simulation.program
        writers = [a for a in pointers.bases(program) if a.kind != "load" and tensors & set(self._tensors(a))]
        literal = all(program.producer(value) in program.constants for value in store.sources[1:])
        if writers == [store] and store.kind == "store" and literal:
            simulation.flags.add(store)
        else:
            self._report([])

    def _is_narrow(self, loss: Loss) -> bool:
        program = self.batch.simulation.program
        return (program.size_of(loss.register) if loss.register else loss.instruction.span) < 8

    def _report(self, blocking: list[Loss]) -> None:
        """`blocking` are the losses after which the iterations that ran are no fair sample."""
        self.batch.gaps |= Gap.VALUES | Gap.PROBES
        self.batch.simulation.stale.update(loss.instruction for loss in blocking)

    def _flow(self, losses: frozenset[Loss]) -> tuple[Dependence[Loss], frozenset[Loss]]:
        """It is worked out again when more is known of where the accesses go."""
        key = losses, len(self.batch.places)
        if key not in self._flows:
            program = self.batch.simulation.program
            places = {access: self._places(access) for access in pointers.bases(program)}
            flow = Dependence[Loss](program, places)
            for loss in losses:
                if loss.register:
                    flow.held[loss.register] |= {loss}
                for place in () if loss.register else places[loss.instruction]:
                    flow.stores(place, loss.instruction.span, frozenset([loss]))
            flow.spread()
            at_sinks = (name for instruction in flow.found for name in self._sinks(instruction))
            self._flows[key] = flow, flow.of(at_sinks)
        return self._flows[key]

    def _places(self, access: Instruction) -> list[Place]:
        region, offset = self.batch.places.get(access, (None, None))
        if isinstance(region, TensorMemory):
            return [(region.name, offset)]
        if access.arrays:
            return [(array, offset) for array in access.arrays]
        if region:
            return [(region.name, offset)]
        return [(memory.name, None) for memory in self._tensors(access)]

    def _tensors(self, access: Instruction) -> list[TensorMemory]:
        """Those that it may go to, whether or not it has run."""
        simulation = self.batch.simulation
        arguments = (simulation.arguments[k] for k in pointers.bases(simulation.program)[access])
        return [simulation.tensors[cell.tensor] for one in arguments for cell in one.cells if cell.tensor]

    def _sinks(self, instruction: Instruction) -> list[str]:
        """The operands that must not have wrapped. A float that is stored is not one of them."""
        sinks = {} if instruction.library and instruction.kind != "atomic" else sinks_of(instruction)
        if "store" in sinks.values() and not self._stores_integers(instruction):
            sinks = {0: "address"}
        names = [instruction.sources[k] for k in sinks]
        return [*names, *instruction.targets] if instruction.counts else names

    def _stores_integers(self, store: Instruction) -> bool:
        tensors = self._tensors(store)
        if self.batch.simulation.runtime:  # a launcher hands numbers on through memory
            return True
        return any(store.signedness or not is_float(memory.tensor.dtype) for memory in tensors)
