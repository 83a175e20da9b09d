"""Which instructions depend on data of which a simulation has tried only some values.

That is a tensor with no description, with a range or with unknown contents, a variable that the host can set,
and the result of a tensor core. The analysis ignores the order of instructions, so it may find too much.
"""

from collections import defaultdict
from functools import cached_property

from wrapcheck import interp
from wrapcheck.ir import flow
from wrapcheck.ir.program import ACCESSES, Instruction

Sources = frozenset[interp.TensorMemory | None]  # None stands for a tensor core
_NONE: Sources = frozenset()


class Inflow:
    def __init__(self, simulation: interp.Simulation) -> None:
        self.simulation = simulation
        self.held: dict[object, Sources] = defaultdict(frozenset)  # by register, or by place in memory
        self.control: dict[Instruction, Sources] = defaultdict(frozenset)  # what decides whether it runs

    def matters(self) -> bool:
        """Whether other values could change an address, an integer's arithmetic, or which accesses run."""
        return any(self._changes_an_index(instruction) for instruction in self._operands)

    def outputs(self, names: set[str]) -> set[str]:
        """Those of these tensors that could end up otherwise, with other values of such data."""
        if self.steers():
            return names
        stores = (i for i in self._operands if i.kind in ("store", "atomic"))
        return names & {region for store in stores for region, _ in self.simulation.places.get(store, ())}

    def steers(self) -> bool:
        """Whether other values could change where or whether something is stored."""
        stores = (i for i in self._operands if i.kind in ("store", "atomic") and not i.library)
        return any(self.held[store.sources[0]] or self.control[store] for store in stores)

    def undescribed(self, instruction: Instruction) -> list[interp.TensorMemory]:
        """The tensors and variables with no description that an instruction depends on."""
        sources = self._operands.get(instruction, _NONE)
        if instruction.kind in ACCESSES:
            sources = self.held[instruction.sources[0]] | self.control[instruction] or sources
        found = (memory for memory in sources if memory and not memory.allocation.described)
        return sorted(found, key=lambda memory: memory.name)

    def _changes_an_index(self, instruction: Instruction) -> bool:
        program, operation = self.simulation.program, instruction.operation
        if instruction.kind in ("load", "compute") and not program.takes_users_value(instruction):
            return program.yields_integer(instruction)  # the math library's integers are its own affair
        if instruction.kind in ACCESSES:
            stored = _NONE.union(*(self.held[name] for name in instruction.sources[1:]))
            converts = any(memory and memory.allocation.numbers for memory in stored)  # to the stored type
            return bool(
                self.held[instruction.sources[0]]
                or self.control[instruction]
                or instruction.counts
                or converts
            )
        if instruction.kind in ("trap", "folded", "collective"):
            return True
        if instruction.kind == "compute" and operation:
            return any(
                type_[0] in "sub" and type_[1] != "f" for type_ in (*operation.sources, *operation.results)
            )
        return instruction.names_signed

    @cached_property
    def _operands(self) -> dict[Instruction, Sources]:
        """For each instruction that depends on such data, where that comes from."""
        simulation, found = self.simulation, dict[Instruction, Sources]()
        for memory in simulation.regions.values():
            if memory.was_read and (memory.tensor.range or not memory.allocation.described):
                self.held[memory.name] = self.held[memory.name, None] = frozenset([memory])
        if not self.held and not any(i.kind == "unknown" for i in simulation.program.instructions):
            return found
        changed = True
        while changed:
            changed = False
            for block in simulation.program.basic_blocks:
                for instruction in block.steps:
                    sources = self._follow(instruction)
                    if sources == found.get(instruction, _NONE):
                        continue
                    found[instruction], changed = sources, True
                    if instruction is block.branch:
                        for under in flow.under(block, simulation.program.basic_blocks):
                            for controlled in under.steps:
                                self.control[controlled] |= sources
        return found

    def _follow(self, instruction: Instruction) -> Sources:
        held = self.held
        sources = self.control[instruction].union(*(held[name] for name in instruction.sources))
        if instruction.kind == "unknown":
            sources |= {None}
        for region, offset in self.simulation.places.get(instruction, ()):
            cells = [None] if offset is None else range(offset, offset + instruction.span)
            if instruction.kind != "store" and offset is None:
                sources |= held[region]
            elif instruction.kind != "store":
                sources = sources.union(*(held[region, cell] for cell in (None, *cells)))
            if instruction.kind != "load":
                for place in (region, *((region, cell) for cell in cells)):
                    held[place] |= sources
        for target in instruction.targets:
            held[target] |= sources
        return sources
