"""Which instructions depend on some registers or places in memory, through operands or through branches.

The analysis ignores the order of instructions, so it may find too much.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from wrapcheck.ir import flow
from wrapcheck.ir.program import Instruction, Program

Source = TypeVar("Source")
Place = tuple[Hashable, int | None]  # a piece of memory, and an access's offset in it if that never varies


class Dependence(Generic[Source]):
    """Name the sources with `held` and `stores`, and then call `spread`."""

    def __init__(self, program: Program, places: Mapping[Instruction, Iterable[Place]]) -> None:
        self.program, self.places = program, places
        self.held: dict[object, frozenset[Source]] = defaultdict(frozenset)  # by register, or by place
        self.control: dict[Instruction, frozenset[Source]] = defaultdict(frozenset)  # of whether it runs
        self.found: dict[Instruction, frozenset[Source]] = {}  # all that each instruction depends on

    def of(self, registers: Iterable[str]) -> frozenset[Source]:
        return frozenset[Source]().union(*(self.held[name] for name in registers))

    def stores(self, place: Place, span: int, sources: frozenset[Source]) -> None:
        for key in (place[0], *_cells(place, span)):
            self.held[key] |= sources

    def spread(self) -> None:
        blocks, changed = self.program.basic_blocks, any(self.held.values())
        while changed:
            changed = False
            for block in blocks:
                for instruction in block.steps:
                    sources = self._follow(instruction)
                    if not sources or sources == self.found.get(instruction):
                        continue
                    self.found[instruction], changed = sources, True
                    for under in flow.under(block, blocks) if instruction is block.branch else ():
                        for controlled in under.steps:
                            self.control[controlled] |= sources

    def _follow(self, instruction: Instruction) -> frozenset[Source]:
        sources = self.control[instruction] | self.of(instruction.sources)
        for place in self.places.get(instruction, ()):
            memory, offset = place
            if instruction.kind != "store":
                keys = [memory] if offset is None else [(memory, None), *_cells(place, instruction.span)]
                sources = sources.union(*(self.held[key] for key in keys))
            if instruction.kind != "load":
                self.stores(place, instruction.span, sources)
        for target in instruction.targets:
            self.held[target] |= sources
        return sources


def _cells(place: Place, span: int) -> list[Place]:
    memory, offset = place
    return [place] if offset is None else [(memory, byte) for byte in range(offset, offset + span)]
