"""Which of the headers that a file includes have stand-ins of ours, and which library each belongs to."""

import re

# Headers that only host code can use. A kernel that is compiled alone does without them.
HOST_ONLY = re.compile(
    r"any|array|atomic|bitset|cctype|cerrno|chrono|cinttypes|complex|cstdarg|ctime|deque|exception|fstream"
    r"|functional|initializer_list|iomanip|iostream|iterator|list|map|memory|mutex|new|numeric|optional"
    r"|ostream|queue|random|set|sstream|stack|stdexcept|string|string_view|thread|tuple|typeindex|typeinfo"
    r"|unordered_map|unordered_set|utility|variant|vector"
    r"|(inttypes|stdarg|stdbool|time|unistd|sys/\w+|cuda|cuda_runtime_api|driver_types|vector_types)\.h"
    r"|(cublas|cusolver)\w*\.h|(cudnn|cufft|curand|cusparse|nccl)\.h|thrust/[\w/]+\.h"
)
# Every source has what these declare, with or without them.
_BASIC = re.compile(
    r"algorithm|limits|type_traits|stdexcept|c(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)"
    r"|(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h"
    r"|(cuda_runtime|cuda_fp16|cuda_bf16|device_launch_parameters)\.h|cuda/std/\w+"
)
_TOOLKIT = re.compile(
    r"(cub|cooperative_groups)/[\w/.]+|cuda/\w+|cuda_(fp8|fp4|pipeline|pipeline_primitives|profiler_api)\.h"
    r"|(curand_kernel|cooperative_groups|mma|cuComplex|device_functions|math_constants)\.h"
)
# Paddle's other headers are read from the user's checkout or wheel.
_PADDLE = (
    r"glog/\w+\.h|gflags/\w+\.h|(unsupported/)?Eigen/[\w/]+"
    r"|paddle/common/(ddim|enforce|errors|exception|flags|layout)\.h"
    r"|paddle/utils/(optional|none|small_vector|any|variant|flat_hash_map|string/\w+)\.h"
    r"|paddle/phi/(core|infermeta|api|backends/(dynload|cpu|xpu|onednn|custom))/(?!utils/array)[\w/]+\.h"
    r"|paddle/phi/common/(?!amp_type_traits|type_traits|type_safe_sign_math)\w+\.h"
    r"|paddle/phi/backends/(all_context|context_pool|gpu/(gpu_(context|decls|dnn|info|types)|cuda/cuda_graph\w*))\.h"
    r"|paddle/phi/kernels/((empty|full|reduce_sum)_kernel|funcs/(math_function|(blas|eigen)/\w+))\.h"
)
# Those of its own headers that the replaced ones would have included.
PADDLE_BASICS = (
    "paddle/common/macros.h",
    "paddle/common/hostdevice.h",
    "paddle/common/dim.h",
    "paddle/phi/backends/gpu/gpu_helper.h",
)
FRAMEWORKS = {
    "torch": re.compile(r"(torch|ATen|c10|THC|pybind11)/[\w/.]+|Python\.h"),
    "paddle": re.compile(_PADDLE),
}
_MARKS = {"torch": re.compile(r"(torch|ATen|c10|THC)/"), "paddle": re.compile(r"paddle/")}


def is_of_a_framework(header: str) -> bool:
    """Whether a stand-in takes its place even if the real one is in an include folder."""
    return any(pattern.fullmatch(header) for pattern in FRAMEWORKS.values())


def has_stand_in(header: str) -> bool:
    return is_of_a_framework(header) or any(one.fullmatch(header) for one in (HOST_ONLY, _BASIC, _TOOLKIT))


def framework_among(headers: set[str]) -> str | None:
    return next((name for name, mark in _MARKS.items() if any(map(mark.match, headers))), None)


def any_library_among(headers: set[str]) -> bool:
    """Whether a name that the compiler does not know may be one that our stand-ins lack."""
    return any(has_stand_in(header) and not _BASIC.fullmatch(header) for header in headers)
