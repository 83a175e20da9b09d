from . import gpu
from .cache import cache_folder, use_archive
from .capture import stand_in
from .capture.script import function_in
from .check.all_sizes import prove_sizes
from .check.arrays import execute_step
from .check.confirm import with_measurements
from .check.grow import DEFAULT_SECONDS as DEFAULT_SECONDS
from .check.grow.rows import Grown
from .check.grow.session import grow, grow_script
from .check.grow.trial import Settings
from .check.kernel import LaunchLike, check_kernel, ptx_of
from .check.listing import list_kernels
from .check.project.entry import Entry, unlaunched, watching
from .check.project.folder import check_folder
from .check.project.sarif import write_sarif
from .check.project.summary import exit_status, summary_table
from .check.python import Checked, checking
from .check.reports import combine, ends_the_run
from .check.run import kernels_of, run_steps, simulate_step, target
from .check.simulate import Simulated
from .check.size_map import edge
from .check.step import Result, Step
from .check.template import launch_template
from .check.triton_step import triton_step
from .frontend import Kernel, clang, compile_kernel, hosted, nvrtc
from .frontend.outline import functions
from .frontend.source import tokens, without_layout
from .job import Job, Measurement
from .model import words
from .model.device import MULTIPROCESSORS
from .model.dtypes import DTYPES, dtype_of, is_float
from .model.errors import CompileError, LabkitError, Unavailable
from .model.expressions import assignments, parse_shape, whole
from .model.files import absolute, read_text, tidy, write_whole
from .model.launch import (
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
    is_device_array,
    pattern,
)
from .model.launch_file import LaunchFile
from .model.launch_schema import SCHEMA_FILE
from .model.policy import Policy
from .model.report import (
    BUILDS,
    Answer,
    Bound,
    Build,
    Evidence,
    Finding,
    Outcome,
    Report,
    SizeMap,
    Span,
    State,
    TensorMap,
    TraceStep,
    Variable,
)
from .model.terminal import print_reports_with, printable
from .model.verdict import Verdict
from .patch.result import Patch
from .patch.search import find_patch
from .process import Child, Lost, Progress
from .prove import AllSizes, NotFollowed

__all__ = [
    "BUILDS",
    "DTYPES",
    "MULTIPROCESSORS",
    "PATTERN_PERIOD",
    "SCHEMA_FILE",
    "UNFILLED",
    "AllSizes",
    "Answer",
    "Array",
    "Bound",
    "Build",
    "Checked",
    "Child",
    "CompileError",
    "Entry",
    "Evidence",
    "Expect",
    "Finding",
    "Formula",
    "Grown",
    "Job",
    "Kernel",
    "LabkitError",
    "Launch",
    "LaunchFile",
    "LaunchLike",
    "Launcher",
    "Lost",
    "Measurement",
    "NotFollowed",
    "Outcome",
    "Patch",
    "Policy",
    "Progress",
    "Report",
    "Result",
    "Settings",
    "Simulated",
    "SizeMap",
    "Span",
    "State",
    "Step",
    "Struct",
    "Tensor",
    "TensorMap",
    "TraceStep",
    "Unavailable",
    "Variable",
    "Verdict",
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
    "edge",
    "ends_the_run",
    "execute_step",
    "exit_status",
    "find_patch",
    "function_in",
    "functions",
    "gpu",
    "grow",
    "grow_script",
    "hosted",
    "is_device_array",
    "is_float",
    "kernels_of",
    "launch_template",
    "list_kernels",
    "nvrtc",
    "parse_shape",
    "pattern",
    "print_reports_with",
    "printable",
    "prove_sizes",
    "ptx_of",
    "read_text",
    "run_steps",
    "simulate_step",
    "stand_in",
    "summary_table",
    "target",
    "tidy",
    "tokens",
    "triton_step",
    "unlaunched",
    "use_archive",
    "watching",
    "whole",
    "with_measurements",
    "without_layout",
    "words",
    "write_sarif",
    "write_whole",
]
