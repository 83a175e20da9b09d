"""A failure names its line and its expression, in words that agree with its outcome."""

import pytest

import labkit
from labkit import LabkitError, Launch, Tensor, views
from labkit.ops.exercise import edited
from labkit.ops.wild.reviews import WHY_NOT


@pytest.mark.parametrize(
    "expression",
    ["row * width", "blockIdx.x * width", "(row + 1) * width", "ids[row] * width", "row << 12", "row * 4096"],
)
def test_a_value_with_no_variable_is_named_by_its_expression(expression):
    source = f"""__global__ void k(char* x, const int* ids, int width) {{
        int row = blockIdx.x;
        x[{expression}] = 1;
    }}"""
    args = {"x": Tensor(2**34, "int8"), "ids": Tensor(2**21, "int32", "arange"), "width": 4096}
    finding = labkit.check_kernel(source, Launch(2**21, 1, args)).findings[0]
    assert finding.expression == expression and f"On line 3, `{expression}` should be" in finding.message


@pytest.mark.parametrize(
    ("name", "edits", "line", "cause"),
    [
        ("cross/auto", [("auto ", "int64_t ")], 8, "`dims[d]` should be"),
        (
            "lerp/widen",
            [(f"int {name}_size", f"float {name}_size") for name in ("out", "x", "y")],
            9,
            "rounds",
        ),
    ],
)
@pytest.mark.slow
def test_a_failed_answer_names_its_line(name, edits, line, cause):
    task = labkit.exercise(name)
    finding = task.check(edited(task.starter, edits)).report.findings[0]
    assert finding.line == line and cause in finding.message


def test_a_bug_that_leaves_the_result_right_is_not_called_ok():
    report = labkit.op("allclose").run(shape="2^32+4", mismatch=3)
    assert (report.verdict, report.outcome["debug"]) == ("bug", "ok")
    assert (
        "Both builds: right by luck" in views.text(report) and "right by luck" in views.table([report]).html
    )


def test_host_code_has_no_failed_launch():
    said = views.text(labkit.op("sweep/conv_grad").run("upstream"))
    assert "stopped by an error" in said and "launch failed" not in said


def test_the_picture_names_the_one_vector_that_is_never_written():
    picture = labkit.picture(labkit.op("cross").run(shape=(715_827_884, 3)), "out")
    assert "never written: elements 2,147,483,649 to 2,147,483,651" in picture.text


@pytest.mark.parametrize("name", WHY_NOT)
def test_a_review_excuses_no_line_that_has_a_finding(name):
    assert WHY_NOT[name].keys().isdisjoint(finding.line for finding in labkit.op(name).run().findings)


def test_a_typo_in_an_edit_for_the_tools_shows_its_error():
    source = labkit.op("peers/a").source().replace("(out, n)", "(out, nn)")
    with pytest.raises(LabkitError, match=r"error.*nn") as raised:
        labkit.compare_tools("a", source=source)
    assert "prelude" not in str(raised.value)


def test_a_launch_function_with_no_size_names_the_options():
    with pytest.raises(LabkitError, match=r"--size n=VALUE.*--vary n"):
        labkit.check_kernel("__global__ void k() {}", lambda n: Launch(n, 1, {}))


def test_an_expression_takes_no_name_from_another_function():
    source = """__device__ unsigned half(unsigned q) { unsigned r = q / 2; return r; }
    __global__ void k(char* x) { unsigned r = blockIdx.x; x[half(r) * 1024u] = 1; }"""
    finding = labkit.check_kernel(source, Launch(2**25, 1, {"x": Tensor(2**36, "int8")})).findings[0]
    assert finding.expression is None and "a value should be" in finding.message
