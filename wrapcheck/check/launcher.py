"""Runs a step's launcher, and builds the launch from what it computed."""

from dataclasses import dataclass, field

from wrapcheck import sim
from wrapcheck.binding import bind
from wrapcheck.check.step import VARIANTS, Slot, Step
from wrapcheck.compile import Kernel, compile_kernel
from wrapcheck.errors import LabkitError
from wrapcheck.launch import Carried, Launch, Tensor
from wrapcheck.ptx.dwarf import SourceVariable
from wrapcheck.ptx.program import Instruction
from wrapcheck.report import Site, Variable

_REFUSED = "refused: "  # how REQUIRE in labkit.cuh starts its message
GRID_SLOTS = ("blocks", "blocks_y", "blocks_z", "threads")


def refusal_in(simulation: sim.Simulation) -> str | None:
    """The message of a guard that stopped host code."""
    refusals = (line.removeprefix(_REFUSED) for line in simulation.printed if line.startswith(_REFUSED))
    return next(refusals, None) if simulation.host else None


@dataclass
class Planned:
    """What a launcher did."""

    simulation: sim.Simulation
    slots: dict[str, Carried] = field(default_factory=dict)
    origins: dict[Site, int] = field(default_factory=dict)

    @property
    def stopped(self) -> bool:
        return self.simulation.coverage.stopped or refusal_in(self.simulation) is not None

    def handed_on(self) -> tuple[Variable, ...]:
        """Each slot, against what it would be had no value wrapped and so no branch gone astray."""
        first, right = self.simulation, self.slots
        if any(event.sink != "store" for event in first.bugs()) or any(s.origin for s in right.values()):
            right = _run(first.again(exact_path=True)).slots
        shown = []
        for name in first.tensors:
            if name in self.slots or name in right:
                held = self.slots[name].machine if name in self.slots else "not set"
                exact = right[name].exact if name in right else "not set"
                shown.append(Variable(name, held, exact if exact != held else None, 64, "long long"))
        return tuple(shown)

    def follow(self, event: sim.Event | None) -> sim.Trace:
        """Its steps, with each slot shown as a variable."""
        slots = {
            name: SourceVariable(name, "long long", memory.tensor.dtype, False, None, None)
            for name, memory in self.simulation.tensors.items()
        }
        return sim.follow(self.simulation, 0, 0, event, slots, "the launcher returns")


def plan(step: Step) -> Planned:
    program = compile_kernel(step.kernel.using(step.plan)).program()
    unknown = [p.name for p in program.parameters if not p.pointer and p.name not in step.sizes]
    if unknown:
        raise LabkitError(
            f"{step.plan} has a parameter {unknown[0]!r}, but can take only {', '.join(step.sizes)}"
        )
    args = {p.name: Tensor((), "int64") if p.pointer else step.sizes[p.name] for p in program.parameters}
    launch = Launch(1, 1, args)
    return _run(sim.Simulation(program, launch, bind(step.plan, program.parameters, launch), host=True))


def _run(simulation: sim.Simulation) -> Planned:
    stored: dict[str, sim.Value] = {}

    def attach(batch: sim.Batch) -> None:
        def observe(instruction: Instruction, group: sim.Group, inputs: list[sim.Value]) -> None:
            if instruction.kind == "store" and instruction in batch.places:
                stored[batch.places[instruction][0].name] = inputs[1]

        batch.observers.append(observe)

    sim.run_blocks(simulation, [0], attach)
    planned = Planned(simulation)
    for name in simulation.tensors:
        if value := stored.get(name):
            site = None
            if origin := int(value.full_shadow.left_both[0]):
                planned.origins[site := simulation.site(origin)] = origin
            planned.slots[name] = Carried(int(value.machine(True)[0]), int(value.exact[0]), site)
    return planned


def launch_of(step: Step, planned: Planned | None) -> tuple[Kernel, Launch]:
    if planned is None:
        grid, block = (1, 1) if step.host else (step.grid, step.block)
        return step.kernel, Launch(grid, block, step.args or {})
    slots = planned.slots

    def number(name: str, default: int = 1) -> int:
        return slots[name].machine if name in slots else default

    args = dict(step.args or {})
    for name, value in args.items():
        if isinstance(value, Slot):
            if value.name not in slots:
                raise LabkitError(f"{step.plan} does not set {value.name!r}, which the kernel needs")
            args[name] = slots[value.name]
    *blocks, threads = map(number, GRID_SLOTS)
    return kernel_of(step, planned), Launch(blocks, threads, args, number("shared_bytes", 0))


def kernel_of(step: Step, planned: Planned | None = None) -> Kernel:
    """The step's kernel, with the template argument that its launcher picks."""
    variant = (planned or plan(step)).slots.get("variant") if step.has_launcher else None
    if variant is None:
        return step.kernel
    if variant.machine not in range(len(VARIANTS)):
        raise LabkitError(f"{step.plan} sets variant to {variant.machine}: use USE_INT or USE_INT64")
    return step.kernel.using(f"{step.kernel.name}<{VARIANTS[variant.machine]}>")
