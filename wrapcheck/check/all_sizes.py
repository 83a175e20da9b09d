"""Compiles and binds steps whose sizes vary, and hands them to the prover."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from wrapcheck.check.launcher import arguments_of, on_the_host
from wrapcheck.check.run import launch_of
from wrapcheck.check.started import kernel_named
from wrapcheck.check.step import Step
from wrapcheck.check.subject import Subject
from wrapcheck.frontend import Compiled, Kernel, compile_kernel, differs_under_nvcc, other_targets
from wrapcheck.model.binding import Argument, Cell, bind
from wrapcheck.model.errors import LabkitError, TooLarge
from wrapcheck.model.launch import Launch
from wrapcheck.prove import AllSizes, NotFollowed, Part, Problem, Ranges, Solver, Start, branches

_QUESTION_LIMIT = 400_000  # of Z3's resource units
_TOTAL_LIMIT = 16_000_000


def prove_sizes(
    steps_at: Callable[[Mapping[str, Any]], Sequence[Step]],
    ranges: Ranges,
    arch: str | None = None,
    most: int | None = None,
) -> AllSizes:
    """For the sizes at which `steps_at` raises no LabkitError, and no tensor has more than `most` elements.

    Raises NotFollowed if the sizes cannot be treated as variables.
    """

    def described(sizes: Mapping[str, Any]) -> list[tuple[Step, list[Problem]]]:
        steps = steps_at(sizes)
        if most and any(tensor.size > most for step in steps for tensor in step.tensors.values()):
            raise TooLarge(f"a tensor has more than {most:,} elements")
        return [(step, list(_problems(step, arch))) for step in steps]

    parts = []
    for branch, steps in branches(Solver(_QUESTION_LIMIT, _TOTAL_LIMIT), ranges, described):
        for step, problems in steps:
            parts.append(part := Part(branch, step.tensors))
            for target, problem in enumerate(replace(problem, sizes=branch.guard) for problem in problems):
                if not problem.host:
                    part.add_launch(problem, target)
                else:
                    part.add_host_code(problem, None if step.cpu else partial(_started, step, problem, arch))
    if not parts:
        raise NotFollowed("no size in the range gives a launch")
    return AllSizes(parts)


def _problems(step: Step, arch: str | None) -> Iterator[Problem]:
    if step.kernel.host:
        compiled = compile_kernel(step.kernel)
        if any(parameter.kind for parameter in compiled.parameters):
            raise NotFollowed("the launcher takes objects, such as tensors or vectors")
        args = arguments_of(step, compiled)
        launch = Launch(
            1, 1, args if step.cpu else {name: on_the_host(value) for name, value in args.items()}
        )
        arguments = bind(str(step.kernel.name), compiled.parameters, launch.args)
        yield Problem(compiled.program(), launch, arguments, step.policy.within(compiled.sources), host=True)
        return
    launch = launch_of(step)
    for kernel, target in [(step.kernel, arch), *other_targets(step.kernel, arch)]:
        subject = Subject.of(kernel, launch, {}, target)
        compiled = subject.compiled
        yield Problem(
            compiled.program(), subject.launch, subject.arguments, step.policy.within(compiled.sources)
        )


def _started(step: Step, host: Problem, arch: str | None, start: Start) -> list[Problem]:
    first, problems = kernel_named(step.kernel, start.symbol), []
    names = {region.window: name for name, region in host.tensors.items()}
    launch = Launch(
        1, 1, {name: step.tensors.get(name, tensor) for name, tensor in host.launch.tensors.items()}
    )
    for kernel, target in [(first, arch), *other_targets(first, arch)]:
        compiled = _compiled(kernel, target)
        program = compiled.program()
        passed = (start.passed.get((offset, 8)) for offset in program.parameter_offsets)
        arguments = [  # they only say which type each tensor is seen as
            Argument(
                parameter, tuple(Cell(0, 8, tensor=names[window]) for window in (value.into if value else ()))
            )
            for parameter, value in zip(program.parameters, passed, strict=True)
        ]
        problems.append(Problem(program, launch, arguments, step.policy.within(compiled.sources)))
    return problems


def _compiled(kernel: Kernel, target: str | None) -> Compiled:
    """This kernel may be launched only at sizes that are never run, so nothing else looks at its build."""
    try:
        compiled = compile_kernel(kernel, target)
    except LabkitError:
        raise NotFollowed(f"{kernel.name} could not be compiled") from None
    if differs_under_nvcc(kernel):
        raise NotFollowed("the source has other code for nvcc than for NVRTC")
    return compiled
