"""Code past a stated limit is refused: as a kernel, as PTX and as a launcher."""

import pytest

from wrapcheck import Kernel, LabkitError, Launch, Launcher, Tensor, check_kernel, compile_kernel

ARGS = {"out": Tensor(1, "int32")}


def calls(depth):
    chain = "".join(
        f"__device__ int f{k}(int x) {{ return f{k - 1}(x) + 1; }}\n" for k in range(2, depth + 1)
    )
    return "__device__ int f1(int x) { return x; }\n" + chain, f"v = f{depth}(1);"


def loops(depth):
    return "", "".join(f"for (int i{k} = 0; i{k} < 1; ++i{k})\n" for k in range(depth)) + "++v;"


def array(size):
    return f"__device__ char a[{size}];", "a[v] = 1;"


def kernel(above, body):
    return f"{above}\n__global__ void k(int* out) {{ int v = 0; {body} *out = v; }}"


@pytest.mark.parametrize(
    ("code", "limit"),
    [(calls(300), "128 nested calls"), (loops(33), "32 nested loops"), (array(2 * 10**9), "134,217,728")],
    ids=["calls", "loops", "array"],
)
def test_code_past_a_limit_is_refused(code, limit, either_compiler, tmp_path):
    above, body = code
    with pytest.raises(LabkitError, match=f"past the limit of {limit}"):  # clang's frontend may refuse first
        ptx = tmp_path / "k.ptx"
        ptx.write_text(compile_kernel(Kernel(kernel(above, body), "k")).ptx().text, encoding="utf-8")
        check_kernel(ptx, Launch(1, 1, ARGS))
    launcher = f"{above.replace('__device__ int', 'int')}\nvoid go(int* out) {{ int v = 0; {body} }}"
    for source, launch in [
        (kernel(above, body), Launch(1, 1, ARGS)),
        (launcher, Launcher("go", ARGS)),
        (kernel(above, body) + "\nvoid go(int* out) { k<<<1, 1>>>(out); }", Launcher("go", ARGS)),
    ]:
        with pytest.raises(LabkitError, match=f"past the limit of {limit}"):
            check_kernel(source, launch)


def test_code_far_past_a_limit_is_refused_too(either_compiler):
    with pytest.raises(LabkitError, match=r"past the limit of (32 )?nested loops"):
        check_kernel(kernel(*loops(500)), Launch(1, 1, ARGS))


@pytest.mark.parametrize("code", [calls(128), loops(32), array(2**27)], ids=["calls", "loops", "array"])
def test_code_at_a_limit_runs(code):
    assert check_kernel(kernel(*code), Launch(1, 1, ARGS)).verdict == "clean"
