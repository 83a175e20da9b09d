from . import gpu, words
from .cache import cache_folder, use_archive
from .check.arrays import execute_step
from .check.confirm import with_measurements
from .check.kernel import LaunchLike, check_kernel, ptx_of
from .check.launcher import kernel_of
from .check.run import combine, ends_the_run, run_steps, target
from .check.simulate import Simulated, simulate_step
from .check.step import Slot, Step
from .compile import Kernel, clang, compile_kernel, nvrtc
from .compile.source import tokens
from .errors import CompileError, LabkitError, Unavailable
from .expressions import assignments, parse_shape, whole
from .files import read_text, tidy, write_whole
from .job import Job, Measurement
from .launch import (
    DTYPES,
    PATTERN_PERIOD,
    Array,
    Expect,
    Formula,
    Launch,
    Struct,
    Tensor,
    close_to,
    dtype_of,
    is_device_array,
    is_float,
    pattern,
)
from .report import (
    BUILDS,
    Answer,
    Build,
    Finding,
    Outcome,
    Report,
    Span,
    State,
    TensorMap,
    TraceStep,
    Variable,
)

__all__ = [
    "BUILDS",
    "DTYPES",
    "PATTERN_PERIOD",
    "Answer",
    "Array",
    "Build",
    "CompileError",
    "Expect",
    "Finding",
    "Formula",
    "Job",
    "Kernel",
    "LabkitError",
    "Launch",
    "LaunchLike",
    "Measurement",
    "Outcome",
    "Report",
    "Simulated",
    "Slot",
    "Span",
    "State",
    "Step",
    "Struct",
    "Tensor",
    "TensorMap",
    "TraceStep",
    "Unavailable",
    "Variable",
    "assignments",
    "cache_folder",
    "check_kernel",
    "clang",
    "close_to",
    "combine",
    "compile_kernel",
    "dtype_of",
    "ends_the_run",
    "execute_step",
    "gpu",
    "is_device_array",
    "is_float",
    "kernel_of",
    "nvrtc",
    "parse_shape",
    "pattern",
    "ptx_of",
    "read_text",
    "run_steps",
    "simulate_step",
    "target",
    "tidy",
    "tokens",
    "use_archive",
    "whole",
    "with_measurements",
    "words",
    "write_whole",
]
