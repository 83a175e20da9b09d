"""A kernel of one's own, from Python: the function, the magic and the assertion; and bad input."""

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import labkit
from labkit import LabkitError, Launch, Tensor, check_kernel, views
from wrapcheck.interp import engine

BUGGY = """extern "C" __global__ void fill(float* x, long long n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;  // a<b </script>
    if (i < n) x[i] = 1.0f;
}"""
FIXED = BUGGY.replace("int i = ", "long long i = (long long)")
N = 2**31 + 256
X = Tensor([N], "float32")
LAUNCH = Launch(N // 256, 256, {"x": X, "n": N})
SMALL = Launch(1, 32, {"x": Tensor([256], "float32"), "n": 32})


def blamed(report):
    return report.verdict, report.findings[0].line, report.outcome["debug"]


def kernel(body, head=""):
    return f"{head}\n__global__ void k(float* x, int n) {{ {body} }}"


def test_text_and_a_path_give_the_same_finding(tmp_path):
    (tmp_path / "fill.cu").write_text(BUGGY, encoding="utf-8")
    for source in (BUGGY, tmp_path / "fill.cu", str(tmp_path / "fill.cu")):
        report = check_kernel(source, LAUNCH)
        assert blamed(report) == ("bug", 2, "out_of_bounds")
        first = report.findings[0]
        assert first.exact == first.block[0] * 256 + first.thread[0] == first.machine + 2**32


def test_a_raw_kernel():
    raw = pytest.importorskip("cupy").RawKernel(BUGGY.replace("int i", "INDEX i"), "fill", ("-DINDEX=int",))
    assert blamed(check_kernel(raw, LAUNCH)) == ("bug", 2, "out_of_bounds")


def test_the_assertion():
    assert labkit.assert_clean(FIXED, LAUNCH).verdict == "clean"
    with pytest.raises(AssertionError, match=r"int i = blockIdx\.x"):
        labkit.assert_clean(BUGGY, LAUNCH)
    with pytest.raises(AssertionError, match="frobnicate"):
        labkit.assert_clean(kernel('asm volatile("frobnicate;");'), SMALL)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    labkit.load_ipython_extension(shell)
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_the_magic_counts_the_lines_of_its_cell(shell):
    shell.user_ns["launch"] = LAUNCH
    report = shell.run_cell_magic("check_kernel", "launch --to kept", BUGGY)
    assert blamed(report) == ("bug", 3, "out_of_bounds")
    assert shell.user_ns["kept"] is report
    with pytest.raises(UsageError, match="no variable called lunch"):
        shell.run_cell_magic("check_kernel", "lunch", BUGGY)


def test_source_stays_text_in_the_view():
    html = views.html(check_kernel(BUGGY, LAUNCH))
    assert "a&lt;b &lt;/script&gt;" in html and "</script>" not in html


def test_a_reference_finds_a_wrong_value_where_nothing_wraps():
    reference = {"x": lambda i: np.ones(i.shape)}
    assert check_kernel(FIXED, LAUNCH, reference=reference).verdict == "clean"
    clamped = FIXED.replace("i < n", "i < min(n, 2147483647LL)")
    assert check_kernel(clamped, LAUNCH, reference=reference).findings[0].kind == "unwritten"


@pytest.mark.parametrize(
    ("grid", "block", "cause"),
    [((1, 65536), 32, "grid.y"), (0, 32, "grid.x"), (1, (64, 32), "2,048 threads")],
)
def test_a_launch_past_cudas_limits_is_a_finding(grid, block, cause):
    report = check_kernel(FIXED, Launch(grid, block, SMALL.args))
    assert (report.verdict, report.outcome["optimized"]) == ("bug", "launch_failed")
    assert cause in report.findings[0].message


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (BUGGY.replace("x[i]", "y[i]"), {}, r'kernel\.cu\(3\): error.*"y"'),
        ("#include <other/library.h>\n" + BUGGY, {}, "nvcc -G -ptx"),
        (BUGGY, {"name": "fil"}, "no kernel named 'fil'; it has: fill"),
        (BUGGY + kernel(""), {}, "several kernels.*fill"),
        ("template <class T> __global__ void k(T* x) {}", {}, "template"),
        (BUGGY, {"arch": "compute_11"}, "compute_75"),
        (BUGGY, {"backend": "cpu"}, "cpu"),
        pytest.param(BUGGY + " " * 2**20, {}, "larger than the limit", id="long"),
        ("absent.cu", {}, "cannot read absent.cu"),
        (42, {}, "kernel must be"),
        (print, {}, "needs a .launcher."),
    ],
)
def test_a_bad_kernel_names_its_cause(source, options, cause):
    with pytest.raises(LabkitError, match=cause):
        check_kernel(source, LAUNCH, **options)


def test_a_kernel_beside_pytorchs_headers_is_checked():
    with_headers = check_kernel("#include <torch/extension.h>\n" + BUGGY, LAUNCH)
    assert with_headers.verdict == check_kernel(BUGGY, LAUNCH).verdict


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"x": X}, "takes 2 arguments"),
        ({"n": N, "x": X}, "in the order x, n"),
        ({"x": 1, "n": N}, "'x' is a number"),
        ({"x": X, "n": X}, "'n' is a tensor"),
        ({"x": X, "n": 0.5}, "'n' is the fraction"),
        ({"x": X, "n": 2**64}, "not a 64-bit integer"),
        ({"x": Tensor([N], "float16"), "n": N}, "float16"),
    ],
)
def test_a_bad_argument_names_its_cause(args, cause):
    with pytest.raises(LabkitError, match=cause):
        check_kernel(BUGGY, Launch(1, 1, args))


TENSOR_CORES = """using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.0f);
    store_matrix_sync(x, c, 16, mem_row_major);"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        pytest.param(kernel(TENSOR_CORES, "#include <mma.h>"), "wmma", id="tensor cores"),
        pytest.param(kernel("x[0] = tex1Dfetch<float>(n, 0);"), "tex", id="texture"),
        pytest.param(kernel('if (n < 0) asm volatile("frobnicate;");'), "frobnicate", id="not reached"),
        pytest.param(kernel("float a[99999]; a[n] = 1; x[0] = a[n];"), "local memory", id="memory"),
    ],
)
def test_what_cannot_be_simulated_is_inconclusive_by_name(source, cause):
    report = check_kernel(source, SMALL)
    assert (report.verdict, report.outcome["debug"]) == ("inconclusive", "unknown")
    assert cause in report.message


@pytest.mark.parametrize(
    "body",
    [
        "while (true) {}",
        "while (*(volatile float*)x == 0) {}",
        "for (unsigned char i = 0; i < n * 10; ++i) x[i] = 1;",
        "for (unsigned s = 1; s; s ^= s << 13, s ^= s >> 17, s ^= s << 5) x[s % 256] = 1;",
    ],
)
def test_an_endless_loop_ends(body, monkeypatch):
    monkeypatch.setattr(engine, "MAX_STEPS", 50_000)
    report = check_kernel(kernel(body), SMALL)
    assert (report.verdict, report.outcome["debug"]) in [("bug", "hang"), ("inconclusive", "unknown")]


@pytest.mark.parametrize("name", ["内核.cu", "größe 2.cu", "a'b (1).cu"])
def test_a_file_s_name_does_not_move_its_lines(tmp_path, name):
    (tmp_path / "头.cuh").write_text(f"\n{BUGGY}", encoding="utf-8")
    for text, place in ((BUGGY, (name, 2)), ('#include "头.cuh"', ("头.cuh", 3))):
        (tmp_path / name).write_text(text, encoding="utf-8")
        finding = check_kernel(tmp_path / name, LAUNCH).findings[0]
        assert (finding.file, finding.line, finding.variable) == (*place, "i")


def test_ptx_from_nvcc_may_spell_a_file_s_name_in_octal():
    text = labkit.ptx(BUGGY, debug=True).replace('"kernel.cu"', r'"\345\206\205.cu"')
    finding = check_kernel(text, LAUNCH).findings[0]
    assert (finding.file, finding.line) == ("内.cu", 2)
