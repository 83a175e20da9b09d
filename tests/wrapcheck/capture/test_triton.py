"""Triton code runs unchanged on meta tensors, and its launches are checked."""

import inspect
import sys

import pytest

import labkit
from labkit import Launch, Launcher, Tensor, views
from wrapcheck.capture import catching
from wrapcheck.frontend import compile_kernel

triton = pytest.importorskip("triton", reason="needs Triton: run `make frameworks`")
torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
tl = triton.language

FITS, ROWS = 2**19, 2**19 + 64  # rows of 4,096 elements


def line_of(text):
    lines = inspect.getsource(inspect.getmodule(line_of)).split("\n")
    return next(number for number, line in enumerate(lines, 1) if text in line)


def check(function, rows=ROWS, **options):
    with labkit.checking(**options) as checked:
        function(torch.randn(rows, 4096, dtype=torch.float16, device="cuda"))
    return checked.report


@triton.jit
def narrow_kernel(x, stride):
    start = tl.program_id(0) * stride
    tl.store(x + start, 1)


@triton.jit
def wide_kernel(x, stride):
    tl.store(x + tl.program_id(0).to(tl.int64) * stride, 1)


def narrow(x):
    narrow_kernel[(len(x),)](x, 4096)


def wide(x):
    wide_kernel[(len(x),)](x, 4096)


@triton.jit
def softmax(x, stride, rows):
    for row in tl.range(tl.program_id(0), rows, 2**15):
        at = x + row * stride + tl.arange(0, 256)  # in softmax
        powers = tl.exp(tl.load(at).to(tl.float32))
        tl.store(at, powers / tl.sum(powers, 0))


@triton.jit
def product(x, stride, rows):
    i = tl.arange(0, 32)
    at = x + (tl.program_id(0) + i[:, None] * 0) * stride + i[None, :]  # in product
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, stride, 1024):
        total += tl.dot(tl.load(at + k), tl.trans(tl.load(at + k)))
    tl.store(at, tl.cumsum(total, 1))


@triton.jit
def library(x, stride, rows):
    at = tl.program_id(0) * stride + tl.arange(0, 32)  # in library
    angle = tl.rand(7, at) * 1e9
    tl.store(x + at, tl.cos(angle) + angle.sin() + tl.argmax(tl.load(x + at), 0))


@triton.jit
def promised(x, stride, rows):
    start = tl.program_id(0) * stride  # in promised
    tl.assume(start >= 0)
    tl.store(x + start, 1)


@triton.jit
def guarded(x, stride, rows):
    at = tl.program_id(0) * stride + tl.arange(0, 32)  # in guarded
    tl.store(x + at, 1, mask=at >= 0)


@triton.jit
def cast_late(x, stride, rows):
    tl.store(x + (tl.program_id(0) * stride).to(tl.int64), 1)  # in cast_late


@triton.jit
def running(x, stride, rows):
    at = 0
    for _ in range(rows if tl.program_id(0) == 0 else 0):
        tl.store(x + at, 1)
        at += stride  # in running


@pytest.mark.parametrize(
    "kernel", [softmax, product, library, promised, guarded, cast_late, running], ids=lambda k: k.__name__
)
def test_a_kernel_is_proved_while_it_fits_and_then_blamed_on_its_line(kernel):
    def run(x):
        kernel[(2**15 if kernel is softmax else len(x),)](x, x.stride(0), len(x))

    assert check(run, FITS - 1, strict=True).evidence.proved
    report = check(run)
    assert (report.verdict, report.findings[0].line) == ("bug", line_of(f"# in {kernel.__name__}"))


def test_the_report_steps_and_draws_and_never_names_nvcc():
    report = check(narrow)
    assert report.findings[0].variable == "start" and report.evidence.triton == triton.__version__
    assert any(step.marked and step.line == line_of("start = tl.program_id") for step in report.trace)
    assert "nvcc" not in views.text(report) and "-G" not in views.text(report)
    assert "x" in labkit.picture(report)._repr_html_() and labkit.step(report)


@triton.heuristics({"EVEN": lambda args: args["n"] % 128 == 0})
@triton.jit
def fill(x, n, EVEN: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 1, mask=None if EVEN else at < n)


tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 256, 128)], key=["n"])(fill)


@pytest.mark.slow
def test_each_configuration_is_checked_and_the_failing_one_named():
    def run(n):
        return lambda x: tuned[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x.new_empty(n), n)

    assert check(run(1000)).evidence.proved
    report = check(run(384))
    assert report.verdict == "bug" and "BLOCK=256" in report.cautions[0]


def test_each_configuration_must_write_the_whole_output():
    report = check(lambda _: tuned[(8,)](labkit.stand_in(Tensor(1000, written=True), name="out"), 1000))
    assert report.findings[0].kind == "unwritten" and "BLOCK=64" in report.cautions[0]


@triton.jit
def annotated(x, n: tl.int32):
    at = tl.program_id(0).to(tl.int64) * 4096
    tl.store(x + at, 1, mask=at < n)


def test_an_annotation_narrows_and_a_grid_has_limits():
    assert check(lambda x: annotated[(len(x),)](x, x.numel())).findings[0].kind == "narrowing"
    assert check(lambda x: wide_kernel[(1, len(x))](x, 1)).outcome["debug"] == "launch_failed"


class Both(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        wide(x)
        return torch.empty_like(x)

    @staticmethod
    def backward(context, gradient):
        with torch.cuda.device(gradient.device):
            narrow(gradient.contiguous())
        return gradient


def test_a_function_of_autograd_runs_forward_and_backward():
    named = labkit.check_kernel(Both, Launcher("Both", {"x": Tensor((ROWS, 4096))}))
    called = check(lambda x: Both.apply(x.requires_grad_()).sum().backward())
    for report in (named, called):
        assert report.verdict == "bug" and "launch 2 of 2: `narrow_kernel`" in report.cautions[0]


def test_a_view_keeps_its_storage_and_offset():
    assert check(lambda x: wide(x[:, 4000:])).evidence.proved
    assert check(lambda x: wide_kernel[(len(x),)](x[1:], 4096)).findings[0].index == ROWS * 4096


@triton.jit
def gather(x, table):
    tl.store(x + tl.load(table + tl.program_id(0)) * 4096, 1)


def zeros(x):
    return torch.zeros(len(x), dtype=torch.int32, device=x.device)


def one_element(x):
    table = zeros(x)
    table[123_457] = len(x) - 1
    return table


def by_its_storage(x):
    (table := zeros(x)).untyped_storage().fill_(1)
    return table


def by_a_launch(x):
    fill[(len(x) // 64,)](table := zeros(x), len(x), BLOCK=64)
    return table


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (zeros, "clean"),
        (lambda x: torch.arange(len(x), device="cuda").int(), "bug"),
        (lambda x: torch.tensor([0, len(x) - 1], dtype=torch.int32).cuda(), "bug"),
        (lambda x: labkit.stand_in(Tensor(9, "int32", range=(0, len(x) - 1))), "bug"),
        (one_element, "bug"),
        (lambda x: torch.empty_like(zeros(x)), "inconclusive"),
        (lambda x: zeros(x).add_(len(x) - 1), "inconclusive"),
        (lambda x: zeros(x).random_(len(x)), "inconclusive"),
        (by_its_storage, "inconclusive"),
        (by_a_launch, "inconclusive"),
    ],
)
def test_a_table_is_known_or_else_is_never_taken_for_zeros(table, verdict, mode):
    with mode():
        report = check(lambda x: gather[(len(made := table(x)),)](x, made))
    assert (report.verdict, report.evidence.proved) == (verdict, verdict == "clean")
    assert verdict != "inconclusive" or "a fill or a range" in report.message


@triton.jit
def square(x, out, AS_INDEX: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    result = tl.dot(tl.load(x + at), tl.load(x + at))
    tl.store(out + (result.to(tl.int32) if AS_INDEX else at), result)


@pytest.mark.slow
def test_a_product_is_unknown_to_an_address_a_reference_and_python():
    def run(as_index):
        return lambda x: square[(1,)](x.zero_(), x.new_empty(256), as_index)

    assert check(run(False)).evidence.proved
    assert "An address" in check(run(True)).message
    assert "cannot be compared" in check(run(False), reference={"out": lambda i: 0 * i}).message
    assert "the launcher reads" in check(lambda x: wide(x) or x.max().item()).message


@triton.jit
def scramble(x):
    tl.store(x + tl.program_id(0), tl.program_id(0) * 1103515245 + 12345)  # labkit: wraps


def test_a_mark_counts():
    report = check(lambda x: scramble[(len(x),)](zeros(x)), strict=True)
    assert report.evidence.proved and [entry.rule for entry in report.excused] == ["marked"]


def test_the_default_device_may_be_cuda():
    def run(_):
        torch.set_default_device("cuda")
        try:
            narrow(torch.empty(ROWS, 4096))
        finally:
            torch.set_default_device(None)

    assert check(run).verdict == "bug"


def test_a_launcher_may_pick_its_device_and_ask_for_its_limits():
    def asking(x):
        own = torch.cuda.get_device_properties(torch.cuda.device(x.device).idx)
        tritons = triton.runtime.driver.active.utils.get_device_properties(0)
        assert own.shared_memory_per_block < own.shared_memory_per_block_optin == tritons["max_shared_mem"]
        choose = getattr(getattr(torch, "accelerator", None), "device_index", torch.cuda.device)
        with choose(x.device.index):
            narrow_kernel[(own.multi_processor_count * own.max_threads_per_multi_processor,)](x, 2**14)

    report = check(asking, rows=2**20)
    assert report.findings[0].line == line_of("start = tl.program_id(0) * stride")
    assert any("163 KiB of shared memory" in caution for caution in report.cautions)


def test_a_stand_in_that_was_changed_before_the_check_is_unknown():
    table = labkit.stand_in(Tensor(9, "int32", 0))
    assert check(lambda x: gather[(9,)](x, table)).evidence.proved
    table += ROWS - 1
    assert check(lambda x: gather[(9,)](x, table)).verdict == "inconclusive"


FILE = """import triton, triton.language as tl, sizes
@triton.jit
def kernel(x):
    tl.store(x + tl.program_id(0) * sizes.STRIDE, 1)
def run(x):
    kernel[(9,)](x)
"""


def test_an_edit_to_a_neighbouring_module_or_to_the_lines_is_seen(tmp_path):
    def run(stride, blank_lines=0):
        (tmp_path / "sizes.py").write_text(f"import triton\nSTRIDE = triton.language.constexpr({stride})\n")
        (tmp_path / "mine.py").write_text("\n" * blank_lines + FILE)
        return labkit.check_kernel(tmp_path / "mine.py", Launcher("run", {"x": Tensor(9)}))

    assert run(1).evidence.proved
    assert run(2**30).findings[0].line == 4
    assert (run(20).findings[0].line, run(20, 3).findings[0].line) == (4, 7)


def test_our_own_tensors_need_no_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with labkit.checking() as checked:
        narrow_kernel[(ROWS,)](Tensor((ROWS, 4096), "float16"), 4096)
    assert checked.report.findings[0].exact >= 2**31


def test_ptx_from_triton_needs_its_own_block_and_no_hidden_arguments():
    with catching(None) as recorder:
        narrow_kernel[(1,)](Tensor(1), 4096)
    ptx = compile_kernel(recorder.launches[0].kernel).ptx("optimized").text

    def run(rows, threads):
        launch = Launch(rows, threads, {"x": Tensor((rows, 4096)), "stride": 4096})
        return labkit.check_kernel(ptx, launch, allow_unproved=True)  # optimized PTX is never proved

    assert run(FITS, 128).verdict == "clean" and "nvcc" not in views.text(run(FITS, 128))
    assert run(ROWS, 128).verdict == "bug"
    assert set(run(FITS, 64).outcome.values()) == {"launch_failed"}


def test_the_frameworks_are_left_as_they_were_even_after_an_exception():
    def state():
        runtime, semantic = triton.runtime, triton.language.semantic.TritonSemantic
        owners = runtime.JITFunction, runtime.Autotuner, runtime.driver, semantic, tuned
        owners += torch.cuda, torch.cuda.device, torch.autograd
        modes = torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()
        return [dict(vars(owner)) for owner in owners], modes, list(sys.meta_path), torch.ones(1).device

    check(wide)
    before = state()
    with pytest.raises(ZeroDivisionError):
        check(lambda x: tuned[(1,)](x, 1000) and 1 / 0)
    assert state() == before


@pytest.mark.parametrize(
    ("shape", "line"), [((8192, 128, 2048), None), ((8193, 128, 2048), 56), ((80, 512, 65536), 56)]
)
@pytest.mark.slow
def test_ligers_group_norm(shape, line):
    liger = pytest.importorskip("liger_kernel.ops.group_norm", reason="needs Liger: run `make frameworks`")
    with labkit.checking() as checked:
        x, weight = (torch.randn(size, dtype=torch.bfloat16, device="cuda") for size in (shape, shape[1]))
        liger.group_norm_forward(x, shape[1], 32, weight, weight, 1e-5)
    report = checked.report
    assert [(f.file, f.line) for f in report.findings[:1]] == [("group_norm.py", line)] * bool(line)
    assert report.evidence.proved == (line is None)
