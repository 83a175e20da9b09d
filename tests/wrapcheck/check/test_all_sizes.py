"""A search proves every size at once, or gives the smallest failing shape and a size check."""

import json

import pytest

from labkit import Launch, Launcher, Tensor, check_kernel, views
from labkit.cli import main

ROWS = """__global__ void k(float* x, int rows, int cols) {
    for (long long c = threadIdx.x; c < cols; c += blockDim.x) x[START + c] = 1;
}"""
WIDE, NARROW = (
    ROWS.replace("START", start) for start in ("(long long)blockIdx.x * cols", "(int)blockIdx.x * cols")
)
FLAT = """__global__ void k(float* x, long long n) {
    long long i = blockIdx.x * 256LL + threadIdx.x;
    BODY
}"""
FILE = {
    "sizes": {"rows": 10, "cols": 10},
    "grid": "rows",
    "block": 256,
    "args": [
        {"name": "x", "shape": ["rows", "cols"], "dtype": "float32"},
        {"name": "rows", "value": "rows"},
        {"name": "cols", "value": "cols"},
    ],
}
BOTH = ["rows", "cols"]


def flat(n):
    return Launch(-(-n // 256), 256, {"x": Tensor(n), "n": n})


def test_every_shape_is_proved_and_the_range_is_stated():
    report = check_kernel(WIDE, FILE, vary=BOTH, up_to=2**20)
    assert (report.verdict, report.search.all_sizes, report.search.elements) == ("clean", True, 2**40)
    assert "Proved for all sizes: rows and cols from 1 to 1,048,576" in views.text(report)


def test_a_product_fails_at_about_its_smallest_and_gets_a_size_check():
    source = NARROW.replace("cols + c", "cols + (int)c")
    report = check_kernel(source, FILE, vary=BOTH)
    rows, cols = report.search.smallest.values()
    assert (report.verdict, report.search.all_sizes) == ("bug", False)
    assert 2**31 <= rows * cols <= 2**31 * 1.002
    assert report.search.safe_if == "rows * cols <= 2147483647"
    assert "Size check: `rows * cols <= 2147483647`" in views.text(report)


@pytest.mark.parametrize(
    ("condition", "first"),
    [("n == 3000000019", 3_000_000_019), ("n % 1000003 == 77 && n > 2147483648", 2_148_006_521)],
)
def test_a_lone_failing_size_is_found(condition, first):
    body = f"if ({condition}) i = (int)i;\nif (i < n) x[i] = 1;"
    assert check_kernel(FLAT.replace("BODY", body), flat, vary="n").first_failing == first


def test_a_launcher_s_wrong_choice_is_found_and_its_right_one_is_proved():
    source = """template <class T> __global__ void k(float* x, T n) {
        T i = T(blockIdx.x) * 256 + T(threadIdx.x);
        if (i < n) x[i] = 1;
    }
    void launch(float* x, long long n) {
        if (n <= MOST) k<int><<<(n + 255) / 256, 256>>>(x, n);
        else k<long long><<<(n + 255) / 256, 256>>>(x, n);
    }"""

    def search(most):
        return check_kernel(
            source.replace("MOST", most), lambda n: Launcher("launch", {"x": Tensor(n), "n": n}), vary="n"
        ).search

    assert search("2147483647").all_sizes
    assert search("2147483648").smallest == {"n": 2**31}


def test_a_description_that_needs_one_value_is_sampled_and_says_so():
    report = check_kernel(FLAT.replace("BODY", "if (i < n) x[i] = 1;"), lambda n: flat(int(str(n))), vary="n")
    assert (report.verdict, report.search.all_sizes) == ("clean", False)
    assert "only the sizes that were tried are proved" in " ".join(report.notes)


@pytest.mark.slow
def test_the_command_takes_several_sizes_and_a_launch_file_a_list(tmp_path, capsys):
    (tmp_path / "k.cu").write_text(NARROW, encoding="utf-8")
    for more, options in (({}, ["--vary", "rows", "--vary", "cols"]), ({"vary": BOTH}, [])):
        (tmp_path / "k.json").write_text(json.dumps(FILE | more), encoding="utf-8")
        assert (
            main(["check", str(tmp_path / "k.cu"), "--launch", str(tmp_path / "k.json"), *options, "--json"])
            == 1
        )
        assert list(json.loads(capsys.readouterr().out)["search"]["smallest"]) == BOTH


@pytest.mark.slow
def test_the_map_has_no_failing_shape_in_its_proved_region():
    report = check_kernel(NARROW, FILE, vary=BOTH, size_map=True)
    found = report.search.map
    inside = {
        verdict
        for *shape, verdict in found.points
        if all(bound.holds(dict(zip(BOTH, shape, strict=True))) for bound in found.proved)
    }
    assert inside == {"clean"} and "bug" in {verdict for *_, verdict in found.points}
    assert "A map of" in views.html(report)


@pytest.mark.slow
def test_the_map_s_proved_region_ends_where_the_search_does():
    source = WIDE.replace("int rows, int cols", "long long rows, long long cols").replace(
        "for (", "for (long long r = blockIdx.x; r < rows; r += gridDim.x) for ("
    )
    report = check_kernel(
        source.replace("(long long)blockIdx.x", "r"), FILE | {"grid": 8}, vary=BOTH, size_map=True
    )
    assert report.search.all_sizes
    assert [str(bound) for bound in report.search.map.limits] == [f"rows * cols <= {2**36}"]


@pytest.mark.slow
def test_a_grid_s_limit_on_one_size_does_not_tighten_the_product():
    source = """__global__ void k(float* x, int rows, int cols) {
        int j = blockIdx.x * 16 + threadIdx.x, i = blockIdx.y * 16 + threadIdx.y;
        if (i < rows && j < cols) x[j * rows + i] = x[i * cols + j];
    }"""
    file = FILE | {"grid": ["cdiv(cols, 16)", "cdiv(rows, 16)"], "block": [16, 16]}
    assert (
        check_kernel(source, file, vary=BOTH).search.safe_if
        == "rows <= 1048560 and rows * cols <= 2147483647"
    )


def test_an_int_grid_stride_loop_gets_its_size_check():
    body = "for (int j = i; j < int(n); j += blockDim.x * gridDim.x) x[j] = 1;"

    def launch(n):
        return Launch(min(-(-n // 256), 4096), 256, {"x": Tensor(n), "n": n})

    assert check_kernel(FLAT.replace("BODY", body), launch, vary="n").search.safe_if == "n <= 2146435072"


def test_first_sizes_with_an_empty_grid_are_outside_the_range_and_later_ones_fail():
    def search(grid):
        source = FLAT.replace("BODY", "for (; i < n; i += gridDim.x * 256LL) x[i] = 1;")
        return check_kernel(source, lambda n: Launch(grid(n), 256, {"x": Tensor(n), "n": n}), vary="n").search

    assert search(lambda n: min(n // 256, 1024)).from_ == 256
    assert search(lambda n: (n + 255) // 256 % 65536).smallest == {"n": 16_776_961}


@pytest.mark.parametrize(
    "launcher",
    [
        "if (n % 1000 == 777) cudaMemset(y, 0, 4); else cudaMemset(x, 0, 4 * n);",
        "cudaMemset(y, 0, 4); if (n == 777) return; cudaMemset(x, 0, 4 * n); k<<<1, 1>>>(x, n);",
    ],
)
def test_a_memset_writes_only_at_the_sizes_that_reach_it(launcher):
    source = FLAT.replace("BODY", "x[i] = 1;") + f"void go(float* x, float* y, long long n) {{ {launcher} }}"

    def launch(n):
        return Launcher("go", {"x": Tensor(n, written=True), "y": Tensor(1), "n": n})

    assert check_kernel(source, launch, vary="n").first_failing == 777


@pytest.mark.parametrize(
    ("body", "first"),
    [
        (
            "s[t] = i; if (n >= 1000 && n < 2000) __syncwarp(); else __syncthreads(); x[i % n] = s[255 - t];",
            1000,
        ),
        ("for (; i - t < n; i += 2048) { s[t] = i; __syncthreads(); if (i < n) x[i] = s[255 - t]; }", 2049),
    ],
)
def test_a_proof_of_the_indices_does_not_end_the_search_for_races(body, first):
    source = FLAT.replace("BODY", f"__shared__ float s[256]; int t = threadIdx.x; {body}")
    report = check_kernel(source, lambda n: Launch(8, 256, {"x": Tensor(n), "n": n}), vary="n", up_to=10**6)
    assert (report.first_failing, report.findings[0].kind) == (first, "race")


def test_an_offset_that_varies_is_sampled():
    def launch(n):
        return Launch(-(-n // 256), 256, {"x": Tensor(n, offset=n % 4), "n": n})

    report = check_kernel(FLAT.replace("BODY", "if (i < n) x[i] = 1;"), launch, vary="n", up_to=10**6)
    assert (report.verdict, report.search.all_sizes) == ("clean", False)


@pytest.mark.parametrize("targets", [">= 900", "< 900"])
def test_an_output_must_be_written_for_each_target(targets):
    body = f"#if __CUDA_ARCH__ {targets}\nif (n == 1234567 && i == 999) return;\n#endif\nif (i < n) x[i] = 1;"

    def launch(n):
        return Launch(-(-n // 256), 256, {"x": Tensor(n, written=True), "n": n})

    assert check_kernel(FLAT.replace("BODY", body), launch, vary="n").verdict != "clean"


def test_a_memset_of_part_of_an_element_does_not_write_it():
    source = FLAT.replace("BODY", "x[1] = 1;")
    source += "void go(float* x) { cudaMemset((char*)x + 2, 0, 3998); k<<<1, 1>>>(x, 0); }"
    assert check_kernel(source, Launcher("go", {"x": Tensor(1000, written=True)})).verdict != "clean"
