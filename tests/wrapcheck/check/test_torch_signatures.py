"""Holds the stand-ins for PyTorch's headers to an installed PyTorch: their types, and their views."""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from wrapcheck import Kernel, Launcher, Tensor, check_kernel, clang, hosted

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow

INCLUDES = [
    "torch/types.h",
    "ATen/AccumulateType.h",
    "ATen/OpMathType.h",
    "ATen/ceil_div.h",
    "ATen/DeviceGuard.h",
    "ATen/TensorUtils.h",
    "ATen/Context.h",
]
INCLUDES += [
    "c10/util/irange.h",
    "c10/util/accumulate.h",
    "c10/cuda/CUDAStream.h",
    "ATen/native/CanUse32BitIndexMath.h",
]
INCLUDES += [f"ATen/cuda/detail/{name}" for name in ("KernelUtils.h", "IndexUtils.cuh")]
OPENING = "".join(f"#include <{name}>\n" for name in INCLUDES)
# These are declared in ATen/cuda/CUDAContext.h, which needs cuBLAS and its kin. They are read as text.
CONTEXT = {
    "getCurrentDeviceProperties": r"cudaDeviceProp\* getCurrentDeviceProperties\(\)",
    "getDeviceProperties": r"cudaDeviceProp\* getDeviceProperties\(c10::DeviceIndex \w+\)",
    "warp_size": r"int warp_size\(\)",
    "getCurrentCUDABlasHandle": r"cublasHandle_t getCurrentCUDABlasHandle\(",
}
# Templates have no one signature. Each of these must have this type under both sets of headers.
TEMPLATES = {
    "x.sizes()[0]": "const int64_t&",
    "x.sizes().at(0)": "const int64_t&",
    "x.sizes().size()": "size_t",
    "x.sizes().vec()": "std::vector<int64_t>",
    "x.data_ptr<float>()": "float*",
    "x.accessor<float, 2>().size(0)": "int64_t",
    "x.accessor<float, 2>().stride(0)": "int64_t",
    "x.packed_accessor32<float, 2>().size(0)": "int",
    "x.packed_accessor32<float, 2>().stride(0)": "int",
    "x.packed_accessor32<float, 2>()[0].stride(0)": "int",
    "x.packed_accessor64<float, 2>().stride(0)": "int64_t",
    "x.packed_accessor64<float, 2>()[0].size(0)": "int64_t",
    "+at::cuda::detail::getTensorInfo<float, int>(x).sizes[0]": "int",
    "+at::cuda::detail::getTensorInfo<float, unsigned>(x).strides[0]": "unsigned",
    "+at::cuda::detail::getTensorInfo<float, int64_t>(x).dims": "int",
    "at::cuda::detail::IndexToOffset<float, int, -1>::get(0, {})": "int",
    "at::ceil_div(1, 2)": "int",
    "at::round_up(1u, 2u)": "unsigned",
    "+*c10::irange(x.numel()).begin()": "int64_t",
    "+*c10::irange(0, x.numel()).begin()": "int64_t",
    "c10::multiply_integers(std::vector<int>())": "int64_t",
    "at::acc_type<int, true>()": "int64_t",
    "at::acc_type<at::Half, true>()": "float",
    "at::acc_type<float, false>()": "double",
    "at::opmath_type<int>()": "int",
    "at::Half() * 2": "at::Half",
    "at::Half() * 2.f": "float",
}


def signatures():
    """For each function of the stand-ins that is no template: its scope, its name and its type."""
    command = hosted._flags("torch", True, "sm_80")
    header = hosted.HEADERS / "torch" / "named" / "ATen" / "cuda" / "detail" / "KernelUtils.h"
    for namespace in ("at", "c10", "caffe2"):
        options = ["-x", "cuda", "-include", str(hosted.HEADERS / "torch.h"), "-ast-dump=json"]
        dump = clang.run([*command, *options, "-ast-dump-filter", f"{namespace}::", str(header)]).stdout
        for part in re.findall(r"(?ms)^\{$.*?^\}$", dump):
            yield from declared_in(json.loads(part), namespace)


def declared_in(node, scope):
    name = node.get("name", "")
    if node["kind"] in ("NamespaceDecl", "CXXRecordDecl") and name not in ("Half", "BFloat16", "DeviceGuard"):
        for child in node.get("inner", ()):
            yield from declared_in(child, f"{scope}::{name}")
    is_ours = not re.match(r"_ZNK?R?(2at|3c10|6caffe2)", node.get("mangledName", ""))
    is_own = name in OWN or node.get("isImplicit") or (name.startswith("operator") and name != "operator[]")
    if node["kind"] in ("FunctionDecl", "CXXMethodDecl") and not (is_ours or is_own):
        yield scope, name, node["type"]["qualType"], node["kind"] == "CXXMethodDecl"


OWN = {"own_", "self_", "axis_", "require_usual_", "view_as_", "part_", "keeps_form_", "over_", *CONTEXT}


def test_each_function_has_pytorch_s_signature(tmp_path):
    lines = [OPENING, "using namespace at; using namespace at::cuda;", "extern at::Tensor x;"]
    found = set(signatures())
    assert {("at::Tensor", "size"), ("at", "empty"), ("at::cuda::detail", "GET_BLOCKS")} <= {
        one[:2] for one in found
    }
    for k, (scope, name, type_, is_member) in enumerate(sorted(found)):
        pointer = f"F{k} {scope}::*" if is_member else f"F{k}*"
        lines.append(
            f"using F{k} = {type_}; using P{k} = decltype(static_cast<{pointer}>(&{scope}::{name}));"
        )
    lines += [f"static_assert(std::is_same_v<decltype({one}), {type_}>);" for one, type_ in TEMPLATES.items()]
    (source := tmp_path / "signatures.cpp").write_text("\n".join(lines), encoding="utf-8")
    root = Path(torch.__file__).with_name("include")
    cuda = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "include")
    if not cuda.is_dir():
        pytest.skip("needs NVIDIA's headers")
    folders = [root, root / "torch" / "csrc" / "api" / "include", cuda]
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    result = subprocess.run([*command, *(f"-I{f}" for f in folders), source], capture_output=True, text=True)
    wrong = [
        line
        for line in result.stderr.splitlines()
        if re.match(r" *\d+ \| (using F|static_assert)|.*error", line)
    ]
    assert result.returncode == 0, "\n".join(wrong)
    context = (root / "ATen" / "cuda" / "CUDAContextLight.h").read_text(encoding="utf-8")
    assert [name for name, pattern in CONTEXT.items() if not re.search(pattern, context)] == []


def test_the_templates_have_those_types_in_the_stand_ins_too():
    claims = "".join(
        f"static_assert(std::is_same_v<decltype({one}), {type_}>);\n" for one, type_ in TEMPLATES.items()
    )
    source = f"{OPENING}extern at::Tensor x;\n{claims}__global__ void k() {{}}"
    assert hosted.kernel_symbols(Kernel.from_text(source), None) == ["_Z1kv"]


VIEWS = [
    "x.view({6,-1})",
    "x.flatten(1)",
    "x.flatten(0,1)",
    "x.permute({2,0,1})",
    "x.transpose(0,-1)",
    "x.select(1,-1)",
    "x[1].t()",
    "x.unsqueeze(1)",
    "x.unsqueeze(-1)",
    "x.narrow(2,1,3)",
    "x.narrow(0,0,1).squeeze()",
    "x.narrow(1,-1,1).squeeze(1)",
    "x.slice(2,1,-1,2)",
    "x.slice(1,-9,9)",
    "x.narrow(1,0,1).expand({4,2,7,-1})",
    "x.transpose(0,2).contiguous()",
    "x.permute({1,2,0}).clone()",
    "x.transpose(1,2).slice(1,0,5,2).clone()",
    "x.new_zeros({3,0,2})",
    "x.reshape({5,6})",
    "x.transpose(0,1).detach()",
]


def test_views_have_pytorch_s_sizes_strides_and_offsets():
    shows = "".join(f"show({view}, x);\n" for view in VIEWS)
    source = f"""#include <torch/extension.h>
    void show(const at::Tensor& t, const at::Tensor& x) {{
        for (int k = 0; k < t.dim(); k++) printf("%ld/%ld ", t.size(k), t.stride(k));
        long offset = t.data_ptr<float>() - x.data_ptr<float>();
        printf("%d %ld;", t.is_contiguous(), offset >= 0 && offset < 30 ? offset : 0);
    }}
    void go(at::Tensor x) {{ {shows} cudaMemset(x.data_ptr(), 0, 4); }}"""
    printed = check_kernel(source, Launcher("go", {"x": Tensor((2, 3, 5))})).printed

    def shown(view):
        tensor = torch.zeros(2, 3, 5)
        for name, arguments in re.findall(r"\.(\w+)\((.*?)\)", view.replace("[1]", ".select(0,1)")):
            arguments = json.loads(f"[{arguments}]".replace("{", "[").replace("}", "]"))
            tensor = getattr(torch.ops.aten, name)(tensor, *arguments)
        axes = "".join(
            f"{size}/{stride} " for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        )
        return f"{axes}{int(tensor.is_contiguous())} {tensor.storage_offset()}"

    assert dict(zip(VIEWS, printed.split(";"), strict=False)) == {view: shown(view) for view in VIEWS}
