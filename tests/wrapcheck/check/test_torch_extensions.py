"""PyTorch extensions, which are checked with no PyTorch installed."""
# ruff: noqa: E501

import json

import pytest

from labkit.cli import main
from tests.wrapcheck.check.test_launchers import blamed, told
from wrapcheck import LabkitError, Launcher, Struct, Tensor, check_kernel

KERNELS = """#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
template <class T> __global__ void copy(const T* x, T* y, int64_t n) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i];
}
__global__ void look_up(const int64_t* index, float* y) { y[index[threadIdx.x]] = 1; }
"""
EXTENSION = """
torch::Tensor twice(const torch::Tensor& input) {
    TORCH_CHECK(input.is_cuda() && input.dim() == 2, "expected a matrix, got ", input.dim());
    const at::cuda::OptionalCUDAGuard guard(device_of(input));
    auto x = input.contiguous();
    auto y = torch::empty_like(x);
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "twice", [&] {
        INDEX n = x.numel();
        copy<<<(n + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
            x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), n);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice, "Copies.", py::arg("input")); }
TORCH_LIBRARY(mine, m) { m.def("twice", twice); }
"""
COPY = "copy<<<(y.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), y.numel());"
BIG = (2**22 + 1, 1024)


def twice(index, tensor, **options):
    return check_kernel(
        KERNELS + EXTENSION.replace("INDEX", index), Launcher("twice", {"input": tensor}), **options
    )


def run(body, shape=(10, 100), above="", **more):
    """`x` is a tensor of floats. Any further arguments are tensors too."""
    parameters = "".join(f", at::Tensor {name}" for name in more)
    source = f"{KERNELS}{above}\nvoid go(at::Tensor x{parameters}) {{\n{body}\n}}\n"
    return check_kernel(source, Launcher("go", {"x": Tensor(shape), **more}))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_a_wrap_inside_a_dispatch_is_blamed_on_its_own_line(dtype):
    assert told(twice("int64_t", Tensor(BIG, dtype))) == ("clean", "ok")
    report = twice("int", Tensor(BIG, dtype))
    assert (report.verdict, blamed(report), report.findings[0].variable) == ("bug", "int n = x.numel();", "n")


@pytest.mark.slow
def test_a_search_finds_the_first_failing_size():
    source = KERNELS + EXTENSION.replace("INDEX", "int")
    report = check_kernel(source, lambda n: Launcher("twice", {"input": Tensor((n, 1024))}), vary="n")
    assert report.first_failing == 2**21


@pytest.mark.parametrize(
    ("tensor", "named"), [(Tensor((4, 4), "int32"), "no case"), (Tensor(4), "input.dim() == 2")]
)
def test_arguments_that_the_extension_does_not_take_are_not_clean(tensor, named):
    report = twice("int64_t", tensor, allow_unproved=True)
    assert report.verdict == "inconclusive" and named in report.message


def test_a_check_of_the_size_is_a_refusal_unless_the_size_has_wrapped():
    body = f'INDEX n = x.numel();\nTORCH_CHECK(n >= 0 && n < 1 << 30, "too large");\nauto y = x;\n{COPY}'
    assert told(run(body.replace("INDEX", "int64_t"), BIG)) == ("clean", "rejected")
    assert blamed(run(body.replace("INDEX", "int"), BIG)) == "int n = x.numel();"


@pytest.mark.parametrize(
    "line",
    [
        "auto y = at::empty({INDEX(x.size(0) * x.size(1))}, x.options());",
        "auto y = x.new_zeros({INDEX(x.numel())});",
        "auto y = x.view({-1}).narrow(0, 0, INDEX(x.numel()));",
        "auto y = torch::full_like(x, INDEX(x.numel()));",
        "auto y = x.mul(INDEX(x.numel()));",
        "auto y = x.mul(size_t(INDEX(x.numel())));",
    ],
)
def test_a_wrapped_number_that_pytorch_is_given_is_a_bug(line):
    assert run(f"{line.replace('INDEX', 'int64_t')}\n{COPY}", BIG).verdict == "clean"
    report = run(f"{line.replace('INDEX', 'int')}\n{COPY}", BIG)
    assert (report.verdict, blamed(report)) == ("bug", line.replace("INDEX", "int"))


def test_a_new_tensor_has_its_size_and_its_variable_s_name():
    report = run(
        "auto small = at::empty({999}, x.options());\ncopy<<<4, 256>>>(x.data_ptr<float>(), small.data_ptr<float>(), 1000);"
    )
    assert (report.verdict, report.findings[0].tensor, report.findings[0].index) == ("bug", "small", 999)


@pytest.mark.parametrize(
    ("made", "verdict"),
    [
        ("given", "clean"),
        ("given.clone()", "clean"),
        ("at::zeros({4}, given.options())", "clean"),
        ("at::full({4}, 1000, given.options())", "bug"),
        ("at::empty_like(given)", "inconclusive"),
        ("given + 1", "inconclusive"),
        ("(given.narrow(0, 0, 4) = 1000, given)", "bug"),
        ("(given[0] = given[1] * 2, given)", "inconclusive"),
        ("(given.view({4}).resize_({8}), given)", "inconclusive"),
        ("given.add_(1)", "inconclusive"),
        ("(given.narrow(0, 0, 2).fill_(1000), given)", "inconclusive"),
    ],
)
def test_what_an_op_computes_is_unknown_data(made, verdict):
    body = f"at::Tensor index = {made};\nlook_up<<<1, 4>>>(index.data_ptr<int64_t>(), x.data_ptr<float>());"
    assert run(body, given=Tensor(4, "int64", range=(0, 999))).verdict == verdict


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("auto y = x.cumsum(0);", "cumsum"),
        ("auto y = x.kthvalue(1);", "kthvalue"),
        ("auto y = x.narrow(0, 0, x.max().item<int>());", "max"),
        ("auto y = torch::zeros({10});", "CPU"),
        ("auto y = x.to(torch::kFloat64);", "dtype"),
        ("auto y = x.t().reshape({-1});", "not contiguous"),
    ],
)
def test_any_other_op_is_named(line, named):
    report = run(f"{line}\n{COPY}")
    assert report.verdict == "inconclusive" and named in report.message


def test_a_strided_tensor_is_not_taken_for_a_dense_one():
    body = f"auto y = at::empty(x.sizes(), x.options());\n{COPY}"
    expanded = {"x": Tensor((10, 100), strides=(0, 1))}
    for prefix, verdict in (("", "bug"), ("x = x.contiguous();", "clean")):
        source = f"{KERNELS}void go(at::Tensor x) {{ {prefix} {body} }}"
        assert check_kernel(source, Launcher("go", expanded)).verdict == verdict


def test_an_accessor_computes_in_its_own_index_type():
    above = """template <class A> __global__ void last(A x) { x[x.size(0) - 1][x.size(1) - 1] = 1; }"""
    body = "last<<<1, 1>>>(x.packed_accessorBITS<float, 2, at::RestrictPtrTraits>());"
    assert told(run(body.replace("BITS", "64"), BIG, above)) == ("clean", "ok")
    assert told(run(body.replace("BITS", "32"), BIG, above)) == ("clean", "rejected")
    # Its check counts elements, so a view with few of them gets through.
    report = run(f"x = x.narrow(1, 0, 1); {body.replace('BITS', '32')}", BIG, above)
    assert (report.verdict, blamed(report)) == ("bug", above)


def test_a_source_s_own_loop_macro_is_not_replaced():
    above = """#ifndef CUDA_KERNEL_LOOP
#define CUDA_KERNEL_LOOP(i, n) for (int i = blockIdx.x * 256 + threadIdx.x; i < (n); i += 256 * gridDim.x)
#endif
__global__ void clear(float* x, int n) { CUDA_KERNEL_LOOP(i, n) x[i] = 0; }"""
    body, shape = "clear<<<4096, 256>>>(x.data_ptr<float>(), x.numel());", 2**31 - 1
    assert run(body, shape, above).verdict == "bug"
    assert run(body, shape, f"#include <ATen/cuda/detail/KernelUtils.h>\n{above}").verdict == "clean"


def test_lists_of_tensors_and_optional_tensors():
    source = f"""{KERNELS}void go(std::vector<at::Tensor> all, const c10::optional<at::Tensor>& out, at::IntArrayRef at) {{
        auto x = all[at[0]], y = out.value_or(all[1]); {COPY} }}"""

    def check(out, at):
        tensors = Struct({"short": Tensor(10), "long": Tensor(20)})
        return check_kernel(source, Launcher("go", {"all": tensors, "out": out, "at": [at]}))

    assert check(Tensor(10), 0).verdict == check(None, 1).verdict == "clean"
    assert check(None, 0).findings[0].tensor == "all.short"
    with pytest.raises(LabkitError, match=r"'out'.*needs a tensor"):
        check(5, 0)


def test_a_kernel_of_an_extension_can_be_checked_alone():
    args = [{"name": name, "shape": 7, "dtype": "float16"} for name in "xy"] + [{"name": "n", "value": 8}]
    launch = {"kernel": "copy<at::Half>", "grid": 1, "block": 8, "args": args}
    assert check_kernel(KERNELS + EXTENSION.replace("INDEX", "int"), launch).findings[0].line == 6


def test_init_writes_the_launcher_s_file(tmp_path, capsys):
    (source := tmp_path / "ext.cu").write_text(KERNELS + EXTENSION.replace("INDEX", "int"), encoding="utf-8")
    assert main(["init", str(source)]) == 0
    launch = json.loads(capsys.readouterr().out)
    assert (launch["launcher"], [entry["name"] for entry in launch["args"]]) == ("twice", ["input"])
    launch["args"][0] |= {"shape": ["n", 1024], "dtype": "half"}
    assert check_kernel(source, launch | {"sizes": {"n": 2**21}, "vary": None}).verdict == "bug"


@pytest.mark.parametrize(
    "check",
    [
        "TORCH_CHECK(x.dim() >= 3);",
        'if (x.scalar_type() != at::kHalf) throw std::runtime_error("half");',
        "assert(x.size(1) == 64);",
        "if (x.numel() > INT_MAX) return;",
    ],
)
def test_an_end_that_is_no_size_check_is_not_clean(check):
    assert run(f"{check}\nauto y = x;\n{COPY}", BIG, bias=Tensor(0)).verdict == "inconclusive"


def test_an_empty_input_is_a_reason_to_return():
    assert run(f"auto y = at::empty_like(x);\nif (x.numel() == 0) return;\n{COPY}", (0, 4)).verdict == "clean"


@pytest.mark.parametrize(
    "test",
    ["CUB_VERSION >= 101300", "__has_include(<ATen/cuda/Atomic.cuh>)", "defined(TORCH_EXTENSION_NAME)"],
)
def test_conditional_code_is_that_of_a_real_build(test):
    above = f"#include <cub/cub.cuh>\n#if {test}\nusing Index = int;\n#else\nusing Index = int64_t;\n#endif"
    assert run(f"auto y = at::empty({{Index(x.numel())}}, x.options());\n{COPY}", BIG, above).verdict == "bug"


def test_a_new_tensor_that_is_left_partly_unwritten_is_found():
    source = f"""{KERNELS}at::Tensor go(at::Tensor x) {{
        auto y = at::empty_like(x);
        copy<<<std::min<int64_t>((x.numel() + 255) / 256, 4096), 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
        return y;
    }}"""
    report = check_kernel(source, lambda n: Launcher("go", {"x": Tensor(n)}), vary="n", up_to=2**22)
    assert (report.first_failing, report.findings[0].kind, report.findings[0].tensor) == (
        2**20 + 1,
        "unwritten",
        "y",
    )


def test_a_fill_of_a_view_does_not_write_its_gaps():
    source = f"{KERNELS}void go(at::Tensor y) {{ y.slice(1, 0, 3, 2).zero_(); copy<<<1, 1>>>(y.data_ptr<float>(), y.data_ptr<float>(), 1); }}"
    assert check_kernel(source, Launcher("go", {"y": Tensor((4, 3), written=True)})).verdict != "clean"


def test_the_usual_code_round_a_launcher_compiles():
    above = """struct Op : torch::autograd::Function<Op> {
        static torch::Tensor forward(torch::autograd::AutogradContext* ctx, torch::Tensor x) { ctx->save_for_backward({x}); return x; }
    };
    void other(c10::SymInt n, std::optional<at::Generator> generator);"""
    body = """at::TensorArg own{x, "x", 1};
    at::checkAllSameGPU("go", {own, own}), at::checkAllSameType("go", {own, own});
    at::globalContext().alertNotDeterministic("go");
    auto y = at::empty_like(x, LEGACY_CONTIGUOUS_MEMORY_FORMAT).to(x.device(), at::kFloat);
    y += 1;"""
    assert told(run(f"{body}\n{COPY}", above=above)) == ("clean", "ok")
