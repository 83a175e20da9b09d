"""Which instructions depend on data of which a simulation has tried only some values.

That is a tensor with no description, with a range or with unknown contents, a variable that the host can set,
and the result of a tensor core.
"""

from functools import cached_property

from wrapcheck import interp
from wrapcheck.ir.dependence import Dependence
from wrapcheck.ir.program import ACCESSES, Instruction


class Inflow:
    def __init__(self, simulation: interp.Simulation, everything: bool = False) -> None:
        """With `everything`, described tensors count too."""
        self.simulation, self.everything = simulation, everything

    @cached_property
    def _flow(self) -> Dependence[interp.TensorMemory | None]:
        """Its sources are tensors and variables, and None for a tensor core."""
        simulation = self.simulation
        flow = Dependence[interp.TensorMemory | None](simulation.program, simulation.places)
        for memory in simulation.regions.values():
            if memory.was_read and (
                self.everything or memory.tensor.range or not memory.allocation.described
            ):
                flow.stores((memory.name, None), 0, frozenset([memory]))
        for instruction in simulation.program.instructions:
            if instruction.kind == "unknown":
                flow.held |= dict.fromkeys(instruction.targets, frozenset([None]))
        flow.spread()
        return flow

    def matters(self) -> bool:
        """Whether other values could change an address, an integer's arithmetic, or which accesses run."""
        return any(self._changes_an_index(instruction) for instruction in self._flow.found)

    def outputs(self, names: set[str]) -> set[str]:
        """Those of these tensors that could end up otherwise, with other values of such data."""
        if self.steers():
            return names
        stores = (i for i in self._flow.found if i.kind in ("store", "atomic"))
        return names & {region for store in stores for region, _ in self.simulation.places.get(store, ())}

    def steers(self) -> bool:
        """Whether other values could change where or whether something is stored."""
        stores = (i for i in self._flow.found if i.kind in ("store", "atomic") and not i.library)
        return any(map(self.decides, stores))

    def decides(self, access: Instruction) -> bool:
        """Whether other values could change where this access goes, or whether it is made."""
        return bool(self._flow.held[access.sources[0]] or self._flow.control[access])

    def undescribed(self, instruction: Instruction) -> list[interp.TensorMemory]:
        """The tensors and variables with no description that an instruction depends on."""
        sources = self._flow.found.get(instruction, frozenset())
        if instruction.kind in ACCESSES:
            sources = self._flow.held[instruction.sources[0]] | self._flow.control[instruction] or sources
        found = (memory for memory in sources if memory and not memory.allocation.described)
        return sorted(found, key=lambda memory: memory.name)

    def _changes_an_index(self, instruction: Instruction) -> bool:
        program, operation = self.simulation.program, instruction.operation
        if instruction.kind in ("load", "compute") and not program.takes_users_value(instruction):
            return program.yields_integer(instruction)  # the math library's integers are its own affair
        if instruction.kind in ACCESSES:
            stored = self._flow.of(instruction.sources[1:])
            converts = any(memory and memory.allocation.numbers for memory in stored)  # to the stored type
            return bool(
                self._flow.held[instruction.sources[0]]
                or self._flow.control[instruction]
                or instruction.counts
                or converts
            )
        if instruction.kind in ("trap", "folded", "collective", "call"):
            return True
        if instruction.kind == "compute" and operation:
            return any(
                type_[0] in "sub" and type_[1] != "f" for type_ in (*operation.sources, *operation.results)
            )
        return instruction.names_signed
