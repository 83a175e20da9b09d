from . import gpu, words
from .cache import cache_folder, use_archive
from .catch import stand_in
from .catch.recorder import MULTIPROCESSORS
from .check.arrays import execute_step
from .check.confirm import with_measurements
from .check.entry import Entry, unlaunched, watching
from .check.folder import check_folder
from .check.kernel import LaunchLike, check_kernel, ptx_of
from .check.listing import list_kernels
from .check.python import Checked, checking
from .check.reports import combine, ends_the_run
from .check.run import kernels_of, run_steps, simulate_step, target
from .check.simulate import Simulated
from .check.step import Result, Step
from .check.template import launch_template
from .check.triton_step import triton_step
from .compile import Kernel, clang, compile_kernel, nvrtc
from .compile.outline import functions
from .compile.source import tokens
from .errors import CompileError, LabkitError, Unavailable
from .excuses import Intent
from .expressions import assignments, parse_shape, whole
from .files import absolute, read_text, tidy, write_whole
from .job import Job, Measurement
from .launch import (
    DTYPES,
    PATTERN_PERIOD,
    UNFILLED,
    Array,
    Expect,
    Formula,
    Launch,
    Launcher,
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
    Evidence,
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
    "MULTIPROCESSORS",
    "PATTERN_PERIOD",
    "UNFILLED",
    "Answer",
    "Array",
    "Build",
    "Checked",
    "CompileError",
    "Entry",
    "Evidence",
    "Expect",
    "Finding",
    "Formula",
    "Intent",
    "Job",
    "Kernel",
    "LabkitError",
    "Launch",
    "LaunchLike",
    "Launcher",
    "Measurement",
    "Outcome",
    "Report",
    "Result",
    "Simulated",
    "Span",
    "State",
    "Step",
    "Struct",
    "Tensor",
    "TensorMap",
    "TraceStep",
    "Unavailable",
    "Variable",
    "absolute",
    "assignments",
    "cache_folder",
    "check_folder",
    "check_kernel",
    "checking",
    "clang",
    "close_to",
    "combine",
    "compile_kernel",
    "dtype_of",
    "ends_the_run",
    "execute_step",
    "functions",
    "gpu",
    "is_device_array",
    "is_float",
    "kernels_of",
    "launch_template",
    "list_kernels",
    "nvrtc",
    "parse_shape",
    "pattern",
    "ptx_of",
    "read_text",
    "run_steps",
    "simulate_step",
    "stand_in",
    "target",
    "tidy",
    "tokens",
    "triton_step",
    "unlaunched",
    "use_archive",
    "watching",
    "whole",
    "with_measurements",
    "words",
    "write_whole",
]
