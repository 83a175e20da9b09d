"""Works out what one jump over a loop's iterations leaves out of date, and tells `stale`."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from wrapcheck.interp.coverage import Gap
from wrapcheck.interp.horizon import Horizon
from wrapcheck.interp.memory import Scratch, TensorMemory
from wrapcheck.interp.stale import Cause, Extent, acts
from wrapcheck.interp.values import Lanes
from wrapcheck.ir import isa
from wrapcheck.ir.program import WINDOW_BITS, WINDOWS, Instruction, Loop


class Losses:
    """`iterations`: the most that any lane has made or skipped, with this jump."""

    def __init__(self, loop: Loop, horizon: Horizon, jump: Lanes, iterations: int) -> None:
        self.loop, self.horizon, self.jump, self.iterations = loop, horizon, jump, iterations
        self.batch, self.facts, self.graph = horizon.batch, horizon.facts, horizon.facts.graph
        self.stale = self.batch.stale
        self.set_anew: list[Extent] = []  # memory that the iteration so far has overwritten, whatever it held
        self.reads_anew: set[Instruction] = set()
        self._addresses = cache(self._find_addresses)  # each store is compared with each access
        self.reach = {access: self._reach(access) for access in self.graph.accesses}

    def note(self, registers: Iterable[str]) -> None:
        """`registers` are those that were carried over the jump unchanged, and should not have been."""
        for name in registers:
            self._carry(name)
        for access, extents in self.reach.items():
            for extent in extents:
                if access.kind != "store":
                    self._load(access, extent)
                if access.kind != "load":
                    self._store(access, extent)
        # A sink may lie on a path that only skipped iterations take.
        before = None
        while self.stale.registers and before != self.stale.registers:
            before = dict(self.stale.registers)
            for block in self.graph.blocks:
                for instruction in block.instructions:
                    self._follow(instruction)
                if block.branch:
                    self.stale.branch(block)

    def _follow(self, instruction: Instruction) -> None:
        extents = self.reach.get(instruction, [])
        if extents or instruction not in self.reach:
            self.stale.follow(instruction, extents[0].region if extents else None)
        if instruction.kind != "load" and (causes := self.stale.of(instruction.sources)):
            for extent in extents:
                self.stale.dig(instruction, extent, causes)

    def _carry(self, name: str) -> None:
        setters = self.graph.setters[name]
        feeds_itself = name in self.graph.behind([source for i in setters for source in i.sources])
        if not feeds_itself and self.facts.gated.isdisjoint(setters):
            return  # the next iteration sets it anew
        value = self.batch.group.registers.get(name)
        if value and value.shadow and name not in self.stale.registers:
            self.stale.genuine |= set(np.unique(value.shadow.left_signed).tolist()) - {0}
        adders = [adder for adder in self.graph.adders(name) if _on_integers(adder)]
        cause = self._total(adders, {name}) if adders else Cause(Gap.CARRIED, setters[0], self.loop)
        self.stale.mark([name], frozenset([cause]))

    def _load(self, load: Instruction, extent: Extent) -> None:
        """The skipped iterations would have read what an earlier loop left out."""
        if any(map(extent.meets, self.set_anew)):
            self.reads_anew.add(load)
        if load in self.facts.accesses and (isinstance(extent.region, Scratch) or extent.region.was_written):
            self.stale.mark(load.targets, frozenset([Cause(Gap.ITERATIONS, load, self.loop)]))
        if load in self.facts.accesses or load not in self.stale.extents:
            causes = (cause for cause, _ in self.stale.holes_at(load, extent))
            self.stale.mark(load.targets, frozenset(c for c in causes if self.loop.header not in c.loop.body))

    def _store(self, store: Instruction, extent: Extent) -> None:
        spared, atomic = self._in_step(store, extent), store.kind == "atomic"
        behind = self.graph.behind(store.sources[1:], lambda i: i.kind != "load")
        fed_by = [
            load
            for load, extents in self.reach.items()
            if load not in spared and any(map(extent.meets, extents)) and load not in self.reads_anew
            if (load is store if atomic else not behind.isdisjoint(load.targets))
        ]
        loaded = {name for load in fed_by for name in load.targets}
        adders = [i for name in store.sources[1:] for i in self.graph.adders(name, loaded)]
        cause = Cause(Gap.STORES, store, self.loop)
        if atomic and fed_by and ".add" in store.opcode and store.type[0] in "su":
            launch = self.batch.simulation.launch
            threads = launch.threads * (1 if extent.region is self.batch.shared else launch.blocks)
            most = self._bound(store.sources[1]) * self.iterations * threads
            cause = Cause(Gap.TOTALS, store, self.loop, most < 2 ** (isa.width(store.type) - 1))
            self.stale.stores(extent.region, frozenset([cause]))
        elif any(map(_on_integers, adders)):
            cause = self._total(list(filter(_on_integers, adders)), loaded)
        elif fed_by and (adders or atomic or store not in self.facts.accesses):
            cause = Cause(Gap.CARRIED, store, self.loop)
        self.stale.spared[store] = spared or self.stale.spared.get(store, set())
        self.stale.dig(store, extent, frozenset([cause]))
        if cause.gap is not Gap.STORES:
            self.stale.mark(loaded, frozenset([cause]))
        elif store not in self.facts.gated and store not in self.facts.accesses:
            self.set_anew.append(extent)

    def _total(self, adders: list[Instruction], own: set[str]) -> Cause:
        """`own`: the registers that hold the total when an iteration first takes it up."""
        terms = [n for i in adders for n in i.sources if own.isdisjoint(self.graph.summed_into(n))]
        registers = self.batch.simulation.program.registers
        wide = all(registers[i.targets[0]].itemsize == 8 and i.name != "mad" for i in adders)
        roomy = wide and bool(terms) and sum(map(self._bound, terms)) * self.iterations < 2**63
        return Cause(Gap.TOTALS, adders[0], self.loop, roomy)

    def _bound(self, name: str, depth: int = 8) -> int:
        """A magnitude that a register cannot pass, going by the types that it was made from."""
        program = self.batch.simulation.program
        if name in program.constants:
            return abs(int(self.batch.initial[name].exact[0]))
        most = 2 ** (8 * program.registers[name].itemsize) - 1 if name in program.registers else 2**32 - 1
        bounds = []
        for i in program.producers.get(name, []) if depth else ():
            if i.kind == "move" or i.name == "selp" or (i.name == "cvt" and _on_integers(i)):
                bounds += [self._bound(source, depth - 1) for source in i.sources[:2]]
            elif i.name == "and":
                masks = [self._bound(n, 0) for n in i.sources if n[0] == "=" and n[1] != "-"]
                bounds.append(min(masks, default=most))
            else:
                bounds.append(2 ** isa.width(i.type) - 1 if i.kind == "load" else most)
        return min(max(bounds, default=most), most)

    def _in_step(self, store: Instruction, extent: Extent) -> set[Instruction]:
        """The accesses that go where a store goes, or between, if that is somewhere new in each iteration."""
        own = self._addresses(store)
        if own is None or (own[0] == own[1]).any():
            return set()
        if store.sources[0] in self.facts.nonaffine:  # then it may come round again
            behind = self.graph.behind(store.sources[:1])
            loads = (self.reach[i] for name in behind for i in self.graph.setters[name] if i in self.reach)
            if any(isinstance(e.region, TensorMemory) for extents in loads for e in extents):
                return set()
            if extent.stop - extent.start < store.span * int(self.jump.sum()):
                return set()
        step, spared = own[1] - own[0], set()
        for access in self.facts.accesses:
            at = self._addresses(access)
            if at is None or (at[1] - at[0] != step).any():
                continue
            unit, stride = max(access.span, store.span), abs(int(step[0]))
            straight = (step == step[0]).all() and self.facts.nonaffine.isdisjoint(
                [access.sources[0], store.sources[0]]
            )
            if (at == own).all() or (
                straight and not np.isin(at[1] % stride // unit, own[1] % stride // unit).any()
            ):
                spared.add(access)
        return spared

    def _find_addresses(self, access: Instruction) -> Lanes | None:
        """As the horizon has them. One that has not run goes where another with the same formula does."""
        for twin in (access, *self.graph.twins(access)):
            if (addresses := self.horizon.addresses(twin)) is not None:
                return addresses
        return None

    def _reach(self, access: Instruction) -> list[Extent]:
        """Where it may go in the skipped iterations."""
        ran = (self.stale.extents.get(twin) for twin in (access, *self.graph.twins(access)))
        extent, addresses = next(filter(None, ran), None), self._addresses(access)
        if extent is None:
            return self._guess(access) if access in self.facts.gated and acts(access) else []
        if access not in self.facts.accesses:
            return [extent]
        if addresses is None or access.sources[0] in self.facts.nonaffine:
            return [self._variable(extent).joined(extent)]
        moves = (addresses[1] - addresses[0]) * self.jump
        start, stop = extent.start + min(int(moves.min()), 0), extent.stop + max(int(moves.max()), 0)
        return [Extent(extent.region, start, stop)]

    def _variable(self, extent: Extent) -> Extent:
        """The whole of the tensor or variable in which an extent starts."""
        region, program = extent.region, self.batch.simulation.program
        space = "local" if region is self.batch.local else "shared" if region is self.batch.shared else ""
        edges = [0, *program.starts.get(space, ()), *(program.frame if space == "local" else ())]
        stop = min((edge for edge in edges if edge > extent.start), default=region.nbytes)
        return Extent(region, max(edge for edge in edges if edge <= max(extent.start, 0)), stop)

    def _guess(self, access: Instruction) -> list[Extent]:
        """For an access that has yet to run."""
        address = (
            self._base(access.sources[0]) + access.offset + (WINDOWS.get(access.space, 0) << WINDOW_BITS)
        )
        if region := self.batch.region_at(address):
            return [self._variable(Extent(region, address % 2**WINDOW_BITS, 0))]
        used = {self.stale.extents[i].region for i in self.graph.accesses if i in self.stale.extents}
        return [Extent(m, 0, m.nbytes) for m in self.batch.simulation.tensors.values() if m not in used]

    def _base(self, name: str, depth: int = 16) -> int:
        """The terms of an address that are known now, added up."""
        setters, batch = self.graph.setters[name], self.batch
        if name in batch.group.registers or not setters:
            value = batch.group.registers.get(name) or batch.initial[name]
            return int(value.machine(False)[0])
        adds = setters[0].kind == "move" or setters[0].name in ("add", "or", "cvt")
        return sum(self._base(source, depth - 1) for source in setters[0].sources) if adds and depth else 0


def _on_integers(instruction: Instruction) -> bool:
    return bool(instruction.operation and instruction.operation.on_integers)
