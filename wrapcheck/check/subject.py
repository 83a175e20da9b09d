"""A launch, compiled and bound: what is to be judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wrapcheck.frontend import Compiled, Kernel, compile_kernel
from wrapcheck.ir.symbols import cpp_name
from wrapcheck.job import Job
from wrapcheck.model.binding import Argument, Cell, bind
from wrapcheck.model.constants import bind_constants
from wrapcheck.model.dtypes import is_float
from wrapcheck.model.launch import MAX_SHARED, USUAL_SHARED, Changed, Expect, Launch
from wrapcheck.model.policy import Policy
from wrapcheck.model.report import Build


@dataclass(frozen=True)
class Subject:
    compiled: Compiled
    launch: Launch
    arguments: tuple[Argument, ...]
    expect: Mapping[str, Expect]
    host: bool  # it is a CPU loop: one build, and nothing for a GPU
    assumes_shared: bool  # the launch does not give the size of its dynamic shared memory

    # References that are compared only after later launches. Their probes are looked for all the same.
    aims: Mapping[str, Expect] = field(default_factory=dict)
    uncertain: Changed = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)

    @classmethod
    def of(
        cls,
        kernel: Kernel,
        launch: Launch,
        expect: Mapping[str, Expect],
        arch: str | None,
        arguments: tuple[Argument, ...] | None = None,
    ) -> "Subject":
        """`arguments` are those that a launcher passed, in place of the launch's own."""
        host = kernel.host
        compiled = compile_kernel(kernel, None if host else arch)
        program = compiled.program()
        if assumes_shared := program.dynamic_shared and not launch.shared and arguments is None:
            launch = replace(
                launch, shared=(MAX_SHARED if program.triton else USUAL_SHARED) - program.sizes["shared"]
            )
        if launch.constants:
            variables = {cpp_name(s.name): (s.size, program.layouts[s.name]) for s in program.symbols}
            launch = replace(launch, constants=bind_constants(variables, launch))
        if arguments is None:
            given = compiled.parameters[: max(len(compiled.parameters) - program.hidden, len(launch.args))]
            arguments = bind(kernel.name or kernel.file, given, launch.args)
            arguments += tuple(Argument(p, (Cell(0, 8),)) for p in compiled.parameters[len(given) :])
        return cls(compiled, launch, arguments, expect, host, assumes_shared)

    @property
    def builds(self) -> tuple[Build, ...]:
        """Those that a GPU could run."""
        return () if self.host else self.compiled.builds

    def refusal(self, opted_in: bool = True) -> str | None:
        """Why CUDA would not start it."""
        launch, program = self.launch, self.compiled.program()
        if program.max_threads and launch.threads > program.max_threads:
            allowed = program.max_threads
            return f"a block has {launch.threads:,} threads, and __launch_bounds__ allows {allowed:,}"
        if program.required_block not in (None, launch.block):
            return f"the block is {launch.block}, and the kernel's .reqntid demands {program.required_block}"
        if not opted_in and launch.shared + program.sizes["shared"] > USUAL_SHARED:
            how = "cudaFuncSetAttribute, or CuPy's max_dynamic_shared_size_bytes"
            return f"a block gets over {USUAL_SHARED:,} bytes of shared memory only after {how}"
        if (shared := launch.shared + program.sizes["shared"]) > MAX_SHARED:
            asked = f"a block asks for {shared:,} bytes of shared memory"
            return f"{asked}, and no GPU gives more than {MAX_SHARED:,}"
        return launch.refusal()

    def jobs(
        self, read: frozenset[str] = frozenset(), written: frozenset[str] = frozenset()
    ) -> dict[Build, Job]:
        """Each build for a GPU, given the tensors that the kernel was seen to read and to write."""
        tensors = self.launch.tensors
        marked = {name for name, tensor in tensors.items() if tensor.written} - self.expect.keys()
        inputs = frozenset(tensors.keys() - self.expect.keys() - written - marked if self.expect else ())
        # A narrow integer may rightly hold any bits, the poison's too.
        poisoned = frozenset(
            name
            for name in marked - read
            if is_float(tensors[name].dtype) or tensors[name].dtype.itemsize == 8
        )
        # A GPU poisons its outputs, but not one that the kernel updates in place.
        expect = {
            name: replace(right, accumulated=True) if right.keeps_fill or name in read else right
            for name, right in self.expect.items()
        }
        kernel = self.compiled.kernel
        return {
            b: Job(kernel, self.launch, self.arguments, expect, inputs, b == "debug", poisoned=poisoned)
            for b in self.builds
        }
