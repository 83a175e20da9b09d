"""Launchers in Paddle's style. Paddle's own headers are checked in corpus/."""
# ruff: noqa: E501

import pytest

from tests.wrapcheck.check.test_launchers import blamed, told
from wrapcheck import Launcher, Tensor, check_kernel

SOURCE = """#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/backends/gpu/grid_helper.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/kernel_registry.h"
namespace phi {
template <typename T> __global__ void Copy(const T* x, T* y, int64_t n) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i];
}
template <typename T, typename Context>
void CopyKernel(const Context& dev_ctx, const DenseTensor& x, const Scalar& scale, DenseTensor* out) {
    PADDLE_ENFORCE_EQ(x.dims().size(), 2, common::errors::InvalidArgument("%d axes", x.dims().size()));
    VLOG(3) << "copying " << x.dims();
    BODY
    Copy<T><<<BlocksFor(n), 256, 0, dev_ctx.stream()>>>(x.data<T>(), dev_ctx.template Alloc<T>(out), n);
}
}
PD_REGISTER_KERNEL(copy, GPU, ALL_LAYOUT, phi::CopyKernel, float) { kernel->OutputAt(0).SetDataType(DataType::BOOL); }
"""
BIG = (2**22 + 1, 1024)


@pytest.fixture
def run(tmp_path):
    """The checkout has a helper of its own, and a dense_tensor.h that must not be read."""
    core, gpu = (tmp_path / "paddle" / "phi" / name for name in ("core", "backends/gpu"))
    for folder in (core, gpu):
        folder.mkdir(parents=True)
    (core / "dense_tensor.h").write_text("#include <not_here.h>", encoding="utf-8")
    helper = "inline int64_t BlocksFor(COUNT n) {\n    return (n + 255) / 256;\n}"
    (gpu / "grid_helper.h").write_text(helper, encoding="utf-8")

    def check(body, shape=BIG, count="int64_t", type_="float", dtype="float32"):
        args = {"x": Tensor(shape, dtype), "scale": 2, "out": Tensor(shape, dtype)}
        launcher = Launcher(f"phi::CopyKernel<{type_}, phi::GPUContext>", args)
        return check_kernel(
            SOURCE.replace("BODY", body), launcher, include_dirs=[tmp_path], defines={"COUNT": count}
        )

    return check


@pytest.mark.parametrize(("type_", "dtype"), [("float", "float32"), ("phi::dtype::float16", "float16")])
def test_a_narrowed_count_is_blamed_on_its_line(run, type_, dtype):
    assert told(run("int64_t n = x.numel();", type_=type_, dtype=dtype)) == ("clean", "ok")
    assert blamed(run("int n = x.numel();", type_=type_, dtype=dtype)) == "int n = x.numel();"


def test_the_checkout_s_own_helper_is_run(run):
    report = run("int64_t n = x.numel();", count="unsigned")
    assert (report.verdict, report.findings[0].exact) == ("bug", 2**32 + 1024)


def test_a_shape_that_is_narrowed_to_a_list_of_int_is_a_bug(run):
    line = "int64_t n = common::vectorize<int>(flatten_to_1d(x.dims()))[0];"
    assert blamed(run(line)) == line


def test_an_output_has_only_the_memory_that_its_shape_needs(run):
    body = "int64_t n = x.numel(); out->Resize({n - LESS});"
    assert run(body.replace("LESS", "0")).verdict == "clean"
    assert told(run(body.replace("LESS", "1"))) == ("bug", "out_of_bounds")


def test_only_a_check_of_the_size_is_a_refusal(run):
    body = 'int64_t n = x.numel(); PADDLE_ENFORCE_LE(n, INT_MAX, errors::OutOfRange("large"));'
    assert told(run(body)) == ("clean", "rejected")
    assert run(body, (5,)).verdict == "inconclusive"
