"""Runs a launcher, and says what it did: its launches, the numbers that it handed on, and how it ended."""

from dataclasses import dataclass, field, replace

from wrapcheck import interp
from wrapcheck.check.step import Result, Step
from wrapcheck.frontend import Compiled, compile_kernel
from wrapcheck.frontend.nvrtc import target_name
from wrapcheck.interp.runtime import Test
from wrapcheck.ir.dwarf import SourceVariable
from wrapcheck.ir.program import Instruction
from wrapcheck.model import device
from wrapcheck.model.errors import LabkitError
from wrapcheck.model.host_call import HostCall, bind_launcher
from wrapcheck.model.launch import Launch, Struct, Tensor
from wrapcheck.model.report import Site

Cause = tuple[interp.Simulation, interp.Event]


def arguments_of(step: Step, compiled: Compiled) -> dict[str, object]:
    """The step's arguments, in the order of the function's parameters."""
    if not step.by_name:
        return dict(step.args)
    names = [parameter.name for parameter in compiled.parameters]
    if unknown := [name for name in names if name not in step.args]:
        known = ", ".join(step.args)
        raise LabkitError(f"{step.kernel.name} has a parameter {unknown[0]!r}, but can take only {known}")
    return {name: step.args[name] for name in names}


def refusal_in(simulation: interp.Simulation) -> str | None:
    """The message of a size check that stopped host code: by a throw, an exit, an assert or an error code."""
    runtime, fault, returns = simulation.runtime, simulation.fault, simulation.program.returns
    if runtime is None:
        return None
    said = "".join(simulation.printed).strip()
    if fault and fault.fault == "assert":
        return said or f"the assertion `{fault.detail}` fails"
    if runtime.stopped is not None:
        return said or runtime.stopped
    if runtime.has_worked or not (simulation.on_device or runtime.allocated) or simulation.coverage.stopped:
        return None
    said = "".join(simulation.printed[runtime.printed_before :]).strip()
    if returns and runtime.result is not None and (runtime.result == 0) == (returns.kind == "b"):
        return said or f"the launcher returns {'false' if returns.kind == 'b' else runtime.result}"
    return said or None


@dataclass
class Called:
    """One run of a launcher."""

    compiled: Compiled
    simulation: interp.Simulation
    runtime: interp.Runtime
    results: dict[str, interp.Value] = field(default_factory=dict)  # the last value stored in each Result
    origins: dict[Site, int] = field(default_factory=dict)  # of the wrapped values that it gave to kernels

    @property
    def launches(self) -> list[interp.Started]:
        return [action for action in self.runtime.actions if isinstance(action, interp.Started)]

    @property
    def result_names(self) -> list[str]:
        return [name for name in self.simulation.tensors if name not in self.simulation.on_device]

    @property
    def doubt(self) -> str | None:
        """Why its launches are not known. Code that its one thread did not reach does not matter."""
        return self.simulation.coverage.gave_up or self.simulation.coverage.out_of_date()

    @property
    def is_idle(self) -> bool:
        """Whether it did no work on the device. A memset counts only if it has no kernel to launch."""
        can_launch = any(one.opcode == "wrapcheck_launch" for one in self.simulation.program.instructions)
        return not (self.launches if can_launch else self.runtime.has_worked)

    @property
    def returned(self) -> bool:
        return not self.simulation.coverage.stopped and refusal_in(self.simulation) is None

    def causes(self, started: interp.Started | None = None) -> list[Cause]:
        """What went wrong in it. A wrapped grid counts only for the launch `started`."""
        grids = {event for launch in self.launches for event in launch.wraps}
        counted = set(started.wraps if started else ())
        return [
            (self.simulation, event)
            for event in self.simulation.found()
            if (event in counted or event not in grids) and event.fault != "assert"
        ]

    def exactly(self) -> "Called":
        """What it would have done had no value wrapped, and so no branch gone astray."""
        strayed = any(event.sink in ("comparison", "divisor") for event in self.simulation.found())
        return _run(self.compiled, self.simulation.again(exact_path=True)) if strayed else self

    def follow(self, event: interp.Event | None, started: interp.Started | None = None) -> interp.Trace:
        """Its steps, as far as the launch `started` if there is one. Each Result is shown as a variable."""
        again, tensors = self.simulation.again(), self.simulation.tensors
        shown = {
            n: SourceVariable(n, "long long", tensors[n].tensor.dtype, False, None, None)
            for n in self.result_names
        }
        ending = "the launcher returns" if self.runtime.stopped is None else "a size check stops the launcher"
        if started:
            again.runtime, ending = (
                interp.Runtime(again.call, self.runtime.actions.index(started) + 1),
                "the kernel is launched",
            )
        return interp.follow(self.simulation, 0, 0, event, shown, ending, again)


def call(step: Step, arch: str | None = None) -> Called:
    compiled = compile_kernel(step.kernel)
    args = {name: on_the_host(value) for name, value in arguments_of(step, compiled).items()}
    arguments, words = bind_launcher(str(step.kernel.name), compiled.parameters, args)
    capability = int(target_name(arch or device.CAPABILITY).strip("compute_af"))
    simulation = interp.Simulation(
        compiled.program(),
        Launch(1, 1, args),
        arguments,
        host=True,
        on_device=frozenset(step.tensors),
        policy=step.policy.within(compiled.sources),
        call=HostCall(words, capability, step.kernel.texts),
    )
    return _run(compiled, simulation)


def on_the_host(value: object) -> object:
    """A launcher may only point into a tensor, so its contents stay behind."""
    if isinstance(value, Struct):
        return Struct({name: on_the_host(member) for name, member in value.fields.items()})
    if isinstance(value, Tensor):
        return replace(value, fill="zeros", set={}, range=None)
    return Tensor((), "int64") if isinstance(value, Result) else value


def _run(compiled: Compiled, simulation: interp.Simulation) -> Called:
    assert simulation.runtime
    called = Called(compiled, simulation, simulation.runtime)

    def attach(batch: interp.Batch) -> None:
        def observe(instruction: Instruction, group: interp.Group, inputs: list[interp.Value]) -> None:
            if instruction.kind == "store" and (name := batch.places[instruction][0].name) in names:
                called.results[name] = inputs[1]
            if instruction.name == "setp" and instruction.file in files:
                called.runtime.printed_before = len(simulation.printed)
                if instruction.operation and inputs[0].bits.itemsize > 2:  # anything narrower may be a bool
                    largest = max(abs(int(value.machine(True)[0])) for value in inputs[:2])
                    called.runtime.last_test = Test(instruction.operation.ordered, largest)

        names, files = called.result_names, compiled.sources
        batch.observers.append(observe)

    interp.run_blocks(simulation, [0], attach)
    return called
