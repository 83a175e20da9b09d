"""Which edit is made in CUDA source, and that none is made where it could change a result."""

from pathlib import Path

import pytest

import labkit
from labkit import Launch, Launcher, Tensor
from wrapcheck import find_patch
from wrapcheck.patch.cuda import edits_near

CASES = Path(__file__).parents[1] / "cases"
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;\nif (i >= n) return;\n"
WIDE_INDEX = "long long i = blockIdx.x * blockDim.x + threadIdx.x;"


def flat(body, above="", n=2**31 + 1000, **options):
    source = f"{above}\n__global__ void k(float* x, long long n, unsigned seed) {{\n{body}\n}}\n"
    launch = Launch(-(-n // 256), 256, {"x": Tensor(n), "n": n, "seed": 2654435761})
    return find_patch(source, launch, **options)


def rows(body, above=""):
    source = f"{above}\n__global__ void k(float* x, int w, unsigned seed, float f) {{\n"
    arguments = {"x": Tensor((2**20 + 5, 4096)), "w": 4096, "seed": 2654435761, "f": 0.5}
    return find_patch(f"{source}int r = blockIdx.x;\n{body}\n}}\n", Launch(2**20 + 5, 256, arguments))


def added(patch):
    lines = patch.diff().decode().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+") and not line.startswith("+++")]


def assert_no_patch(patch, why):
    assert (patch.original.verdict, patch.diff(), patch.checked) == ("bug", b"", None)
    assert why in patch.why


@pytest.mark.slow
@pytest.mark.parametrize("case", sorted(p.parent for p in CASES.glob("*/buggy.cu")), ids=lambda p: p.name)
def test_each_case_gets_a_patch_of_one_line_that_is_clean_when_it_is_saved(case, tmp_path):
    # The right versions of these two need the same, as tests/wrapcheck/answers.py says.
    options = {"even_split": {"allow_unproved": True}, "magic_divmod": {"wraps": [10]}}.get(case.name, {})
    patch = find_patch(case / "buggy.cu", case / "launch.json", **options)
    assert len(added(patch)) == 1, patch.why
    (data,) = patch.files.values()
    (tmp_path / "patched.cu").write_bytes(data)
    assert labkit.check_kernel(tmp_path / "patched.cu", case / "launch.json", **options).verdict == "clean"


@pytest.mark.parametrize(
    ("body", "above", "lines"),
    [
        ("x[r * w + threadIdx.x] = 1;", "", ["x[(long long)r * w + threadIdx.x] = 1;"]),
        ("x[r * w] = 1;", "#include <cstdint>\nusing other = int64_t;", ["x[(int64_t)r * w] = 1;"]),
        ("x[r * w] = x[r * w + 1];", "", ["long long r = blockIdx.x;"]),
        ("index_t at = r * w;\nx[at] = 1;", "using index_t = int;", ["long long at = (long long)r * w;"]),
        ("auto at = r * w;\nx[at] = 1;", "", ["auto at = (long long)r * w;"]),
        ("x[(int)(f * r * 2) * w] = 1;", "", ["x[(long long)(f * r * 2) * w] = 1;"]),
        ("x[int(r) * w] = 1;", "", ["x[(long long)(r) * w] = 1;"]),
        (
            "int q = blockIdx.x;\nx[r * w] = x[q * w];",
            "",
            ["x[(long long)r * w] = x[(long long)q * w];"],
        ),
        (
            "x[at(r, w)] = 1;",
            "__device__ int at(int a, int b) {\nreturn a * b;\n}",
            ["__device__ long long at(int a, int b) {", "return (long long)a * b;"],
        ),
    ],
)
def test_the_edit_fits_the_line(body, above, lines):
    assert added(rows(body, above)) == lines


def test_an_edit_that_a_later_one_makes_needless_is_dropped():
    assert added(flat(INDEX + "x[i] = i & 31;")) == [WIDE_INDEX]


@pytest.mark.slow
def test_both_arguments_of_min_keep_one_type():
    assert added(flat(INDEX + "x[i] = min(i, 5);")) == [WIDE_INDEX, "x[i] = min(i, (long long)5);"]


def test_a_parameter_is_widened_in_its_prototype_too_and_its_callers_are_warned_of():
    head = 'extern "C" __global__ void k(float* x, {} n)'
    body = "long long i = (long long)blockIdx.x * 256 + threadIdx.x;\nif (i < n) x[i] = 1;"
    source = f"{head.format('int')};\n{head.format('int')} {{\n{body}\n}}\n"
    launch = Launch(2**23, 256, {"x": Tensor(2**31), "n": 2**31})
    patch = find_patch(source, launch)
    assert added(patch) == [head.format("long long") + ";", head.format("long long") + " {"]
    assert "The parameter `n` of `k` now has 64 bits" in patch.sentences()[-1]
    assert "np.int32" in patch.sentences()[-1]
    assert_no_patch(find_patch(source + "void* address() { return (void*)k; }\n", launch), "No edit")


@pytest.mark.slow
def test_a_launcher_is_patched_on_the_host():
    source = """__global__ void k(float* x, long long n) {
        long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) x[i] = 1;
    }
    void launch(float* x, int rows, int cols) {
        int n = rows * cols;
        k<<<(n + 255) / 256, 256>>>(x, n);
    }
    """
    patch = find_patch(source, Launcher("launch", {"x": Tensor(2**32), "rows": 2**20, "cols": 2**12}))
    assert added(patch) == ["long long n = (long long)rows * cols;"]


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("use", "above"),
    [
        ("x[i] = i * seed >> 8; // labkit: wraps", ""),
        ("x[i] = i * seed / 7u; // labkit: wraps", ""),
        ("x[i] = STEP; // labkit: wraps", "#define STEP i * seed / 7u"),
        ("x[i] = x[i & ~31u];", ""),
        ("unsigned mask = ~31u;\nx[i] = x[i & mask];", ""),
        ("x[i] = (i - 5) >> 31;", ""),
        ("x[i] = sizeof(i);", ""),
        ("x[i] = SIZE;", "#define SIZE INNER\n#define INNER sizeof i"),
        ("decltype(i) j = 0;\nx[i] = sizeof(j);", ""),
        ("x[i] = *(float*)&i;", ""),
        ('x[i] = 1;\n#ifdef DEBUG\nprintf("%d", i);\n#endif', ""),
        (
            "x[i] = g(i);",
            "__device__ int g(int a) { return 1; }\n__device__ int g(long long a) { return 2; }",
        ),
        ("x[i] = g(i);", "template <class T> __device__ float g(T a) { return sizeof(T); }"),
        (
            "S s = i;\nx[i] = s.v;",
            "struct S { float v; __device__ S(int) { v = 1; } __device__ S(long long) { v = 2; } };",
        ),
    ],
)
def test_a_variable_is_not_widened_if_a_use_depends_on_its_width(use, above):
    assert_no_patch(flat(INDEX + use, above), "No edit that keeps the code's meaning")


@pytest.mark.slow
def test_a_signed_value_that_is_tested_as_unsigned_keeps_its_type():
    """In 64 bits, an id of -1 would pass the test."""
    source = """__global__ void k(float* x, const int* ids, unsigned count) {
        int id = ids[blockIdx.x];
        if (id < count)
            x[id * 4096] = x[id * 4096 + 1];
    }"""
    ids = Tensor(8, "int32", range=(0, 2**20 - 1))
    patch = find_patch(source, Launch(8, 1, {"x": Tensor((2**20, 4096)), "ids": ids, "count": 2**20}))
    assert added(patch) == ["x[(long long)id * 4096] = x[(long long)id * 4096 + 1];"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "line"),
    [
        (
            "int c = threadIdx.x - pad;\nif (c >= 0) x[c * w] = x[c * w + 1];",
            "long long c = (long long)threadIdx.x - pad;",
        ),
        (
            "x[blockIdx.x * w + (threadIdx.x + pad)] = 1;",
            "x[(long long)blockIdx.x * w + ((long long)threadIdx.x + pad)] = 1;",
        ),
    ],
)
def test_unsigned_arithmetic_that_is_negative_at_other_launches_is_made_signed(body, line):
    source = f"__global__ void k(float* x, int w, int pad) {{\n{body}\n}}\n"
    launch = Launch(256, 256, {"x": Tensor((256, 2**25)), "w": 2**25, "pad": 0})
    assert added(find_patch(source, launch)) == [line]


def widens(body, above=""):
    """Whether any edit gives `id` 64 bits, with no question to the compiler. No check is run."""
    head = "__global__ void k(float* x, unsigned* u, int* s, long long* l, int w, size_t n, bool ok)"
    source = f"{above}\n{head} {{\n{body}\nx[id * w] = 1;\n}}\n"
    edits = edits_near({"k.cu": source.encode()}, "k.cu", source.count("\n") - 1)
    return any(edit.variable == "id" and not edit.probe for edit in edits)


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int id = u[0];", False),
        ("int id{u[0]};", False),
        ("int id = 0;\nid = u[0];", False),
        ("int id = 0;\nid += u[0];", False),
        ("int id = u[0] * w;", False),
        ("int id = unknown();", False),
        ("int id = ok ? blockIdx.x : -1;", False),
        ("unsigned t = blockIdx.x;\nt = u[0];\nint id = t;", False),
        ("unsigned id = s[0];", False),
        ("unsigned id = l[0];", False),
        ("unsigned id = blockIdx.x - 1;", False),
        ("int id = s[0];", True),
        ("int id = l[0];", True),
        ("int id = blockIdx.x * TILE + threadIdx.x;", True),
        ("int id = min(s[0], TILE);", True),
        ("int id = blockIdx.x / w;", True),
        ("unsigned t = threadIdx.x;\nint id = t;\nid += blockDim.x * gridDim.x;", True),
        ("unsigned id = u[0];", True),
        ("unsigned id = n;", True),
        ("unsigned id = blockIdx.x * w + threadIdx.x;\nid += w;", True),
    ],
)
def test_a_declaration_is_widened_only_if_what_it_receives_keeps_its_meaning(body, expected):
    assert widens(body, "#define TILE 32") == expected


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("int id = ids[r];\nif (id < 0) return;", ["x[(long long)id * w] = x[(long long)id * w + 1];"]),
        ("int id = (int)ids[r];\nif (id < 0) return;", ["long long id = (int)ids[r];"]),
        ("unsigned id = r;\nif (w < 0) id = w;", ["x[(long long)id * w] = x[(long long)id * w + 1];"]),
        ("int id = r;\nconst int& now = id;", ["x[(long long)id * w] = x[(long long)id * w + 1];"]),
    ],
)
def test_the_product_is_cast_where_a_sign_or_a_reference_would_change(body, lines):
    head = "__global__ void k(float* x, const unsigned* ids, int w)"
    source = f"{head} {{\nint r = blockIdx.x;\n{body}\nx[id * w] = x[id * w + 1];\n}}\n"
    ids = Tensor(1024, "uint32", range=(0, 1023))
    launch = Launch(1024, 1, {"x": Tensor((1024, 2**23)), "ids": ids, "w": 2**23})
    assert added(find_patch(source, launch)) == lines


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("use", "above"),
    [
        ("const int& now = id;", ""),
        ("const int& now{id};", ""),
        ("const long long& now = ok ? id : id;", ""),
        ("const int& now = static_cast<const int&>(id);", ""),
        ("x[0] = (float&)id;", ""),
        ("Ref now = id;", "using Ref = const int&;"),
        ("Ref now = id;", "typedef const int& Ref;"),
        ("g(id);", "using Ref = const int&;\n__device__ void g(Ref a) {}"),
        ("S now = id;", "struct S { const int& r; __device__ S(const int& a) : r(a) {} };"),
    ],
)
def test_a_variable_that_a_reference_is_bound_to_is_not_widened(use, above):
    assert not widens(f"int id = blockIdx.x;\n{use}", above)


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("use", "above", "expected"),
    [
        ("SET(id, u[0]);", "#define SET(a, b) a = b", False),
        ("ADD(u[0], id);", "#define ADD(a, b) (b) += (a)", False),
        ("LOAD;", "#define LOAD id = u[0]", False),
        ("x[0] = f(id, u);", "template <class T> T f(T a, unsigned* u) { a = u[0]; return a; }", False),
        ("x[0] = f(id, u);", "template <class T> T f(T a, unsigned* u) { T b = u[0]; return a + b; }", False),
        ("SET(l[0], id);", "#define SET(a, b) a = b", True),
        ("x[0] = SAME(id, 3);", "#define SAME(a, b) ((a) == (b))", True),
    ],
)
def test_a_variable_that_a_macro_or_a_template_assigns_to_is_not_widened(use, above, expected):
    assert widens(f"int id = blockIdx.x;\n{use}", above) == expected


@pytest.mark.every_case
@pytest.mark.parametrize(("kind", "is_widened"), [("int", True), ("long", True), ("unsigned", False)])
def test_the_compiler_is_asked_for_a_type_that_the_source_does_not_show(kind, is_widened):
    above = f"template <class T> __device__ T row() {{ return blockIdx.x; }}\n#define ROW row<{kind}>()"
    patch = rows("int id = ROW;\nx[id * w] = x[id * w + 1];", above)
    cast = "x[(long long)id * w] = x[(long long)id * w + 1];"
    assert added(patch) == ["long long id = ROW;" if is_widened else cast]


@pytest.mark.slow
def test_the_count_of_a_pytorch_tensor_is_widened():
    source = """#include <torch/extension.h>
    __global__ void k(float* x, int64_t n) {
        int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) x[i] = 1;
    }
    void fill(torch::Tensor x) {
        int n = x.numel();
        k<<<(n + 255LL) / 256, 256>>>(x.data_ptr<float>(), n);
    }"""
    assert added(find_patch(source, Launcher("fill", {"x": Tensor(2**31)}))) == ["int64_t n = x.numel();"]


@pytest.mark.every_case
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int id = s[0];\nif (id >= gridDim.x) return;", False),
        ("int id = (int)__ldg(s);\nif (id >= gridDim.x) return;", False),
        ("int id;\nid = s[0];\nif (id >= u[0]) return;", False),
        ("int a = s[0];\nint b = a;\nint id = b;\nif (id >= gridDim.x) return;", False),
        ("int id = blockIdx.x;\nid -= w;\nif (id >= gridDim.x) return;", False),
        ("int id = blockIdx.x;\nx[(id - w) % gridDim.x] = 1;", False),
        ("int id = blockIdx.x;\nx[(id + w) / gridDim.x] = 1;", False),
        ("int id = blockIdx.x;\nif (id + threadIdx.x - 1 >= w) return;", False),
        ("int id = s[0];\nid %= gridDim.x;", False),
        ("int id = s[0];\nx[min(id, u[0])] = 1;", False),
        ("int id = s[0];\nif (id >= w) return;", True),
        ("int id = blockIdx.x * w + threadIdx.x;\nx[id % blockDim.x] = 1;", True),
        ("int id = blockIdx.x;\nfor (; id < u[0]; id += gridDim.x * w) x[id] = 1;", True),
    ],
)
def test_a_value_that_may_be_negative_is_not_widened_beside_an_unsigned_one(body, expected):
    assert widens(body) == expected


def test_a_hash_that_cuts_its_input_itself_does_not_stand_in_the_way():
    assert added(flat(INDEX + "x[i] = (unsigned)i * seed >> 8; // labkit: wraps")) == [WIDE_INDEX]


@pytest.mark.every_case
@pytest.mark.parametrize("strict", [False, True])
def test_a_wrap_that_may_be_intentional_is_never_patched(strict):
    assert_no_patch(flat(INDEX + "x[i] = i * seed / 7u;", strict=strict), "line 5 may be intentional")


@pytest.mark.slow
def test_a_hash_on_the_line_of_the_bug_is_not_widened_with_it():
    assert_no_patch(rows("x[r * w + threadIdx.x] = r * seed / 7u + x[r * w];"), "may be intentional")


def test_a_hash_that_no_thread_gets_to_at_full_size_is_found_at_a_small_one():
    source = """__global__ void k(float* x, int n, unsigned seed) {
        long long i = (long long)blockIdx.x * 256 + threadIdx.x;
        if (i >= n) return;
        x[i] = n * seed / 7u;
    }"""
    arguments = [
        {"name": "x", "shape": ["n"], "dtype": "float32"},
        {"name": "n", "value": "n"},
        {"name": "seed", "value": 2654435761},
    ]
    launch = {"sizes": {"n": 2**31}, "grid": "cdiv(n, 256)", "block": 256, "args": arguments}
    assert_no_patch(find_patch(source, launch), "line 4 may be intentional")


def test_a_bug_that_is_no_overflow_gets_no_patch():
    patch = flat("x[(long long)blockIdx.x * 256 + threadIdx.x] = 1;")
    assert_no_patch(patch, "A wider type cannot fix this")


def test_no_patch_is_offered_while_another_bug_is_left():
    patch = flat(INDEX + "x[i] = 1;\nif (i == n - 1 && i > 0) x[n] = 1;")
    assert_no_patch(patch, "which is out of bounds")


def test_the_search_keeps_to_its_number_of_checks():
    patch = flat(INDEX + "x[i] = 1;", most_checks=2)
    assert_no_patch(patch, "in 2 checks")
    assert patch.checks == 2
