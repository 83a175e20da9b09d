"""An index keeps its range through a counter, shared memory, a shuffle, an earlier launch and a product."""

import pytest

from labkit import Launch, Launcher, Tensor, check_kernel
from tests.wrapcheck.answers import assert_proved

N = 2**30
# Each body, and the elements of `x` that it needs.
BODIES = {
    "a counter": ("x[atomicAdd(next, 1)] = 1;", N),
    "shared memory": ("__shared__ int s[256]; s[t] = i; __syncthreads(); x[s[255 - t]] = 1;", N),
    "a shuffle": ("x[__shfl_xor_sync(~0u, i, 1)] = 1;", N),
    "a shuffle of 64 bits": ("x[__shfl_xor_sync(~0u, i * 8LL, 1)] = 1;", 8 * N - 7),
    "a product in a loop": ("for (int k = 0; k < 1000; k++) x[k * (long long)i] = 1;", 999 * (N - 1) + 1),
}


def check(body, elements):
    source = f"""__global__ void k(char* x, int* next) {{
        int t = threadIdx.x, i = blockIdx.x * 256 + t;
        {body}
    }}"""
    args = {"x": Tensor(elements, "int8"), "next": Tensor(1, "int32", "zeros")}
    return check_kernel(source, Launch(N // 256, 256, args))


@pytest.mark.parametrize(("body", "elements"), BODIES.values(), ids=BODIES)
def test_it_is_proved_with_enough_room_and_never_with_less(body, elements):
    assert_proved(check(body, elements))
    assert check(body, elements - 2).verdict != "clean"


@pytest.mark.parametrize(
    ("body", "sets"),
    [
        (
            "SET __syncthreads(); atomicAdd(&s[t % 4], 1); __syncthreads(); x[s[t % 4]] = 1;",
            "if (t < 4) s[t] = 0;",
        ),
        ("SET __syncthreads(); atomicMax(s, t); __syncthreads(); x[s[0]] = 1;", "if (t == 0) s[0] = 0;"),
        (
            "if (t < 200 || blockIdx.x != 777777) s[t] = i; SET __syncthreads(); x[s[255 - t]] = 1;",
            "s[t] = 0;",
        ),
        ("SET __syncthreads(); x[s[255 - t]] = 1;", "for (int k = t; k < 256 && t < 32; k += 32) s[k] = k;"),
    ],
)
def test_shared_memory_has_a_range_only_once_it_is_set(body, sets):
    body = f"__shared__ int s[256]; {body}"
    assert_proved(check(body.replace("SET", sets), N))
    assert check(body.replace("SET", ""), N).verdict != "clean"


def test_a_counter_is_replayed_at_the_value_that_overflows():
    report = check("x[atomicAdd(next, 1) * 4] = 1;", 4 * N)
    assert report.verdict == "bug" and "with the counter next[0] at" in report.cautions[0]


@pytest.mark.parametrize(("short", "is_clean"), [(0, True), (1, False)])
def test_a_tensor_that_an_earlier_launch_wrote_keeps_its_range(short, is_clean):
    source = """__global__ void number(long long* at) {
        long long i = blockIdx.x * 256LL + threadIdx.x;
        at[i] = 4 * i;
    }
    __global__ void read(const long long* at, const char* x, char* y) {
        long long i = blockIdx.x * 256LL + threadIdx.x;
        y[i] = x[at[i]];
    }
    void launch(long long* at, const char* x, char* y) {
        number<<<1 << 22, 256>>>(at);
        read<<<1 << 22, 256>>>(at, x, y);
    }"""
    args = {"at": Tensor(N, "int64"), "x": Tensor(4 * N - 3 - short, "int8"), "y": Tensor(N, "int8")}
    assert (check_kernel(source, Launcher("launch", args)).verdict == "clean") == is_clean


@pytest.mark.parametrize(
    "body",
    [
        "if (t == 0) *(long long*)s = rare ? 2147483600LL << 32 : 0; SYNC atomicAdd(s + 1, 1);",
        "if (t == 0) *(int2*)s = make_int2(0, rare ? 2147483600 : 0); SYNC atomicAdd(s + 1, 1);",
        "if (t == 0) *s = 1 << 30; SYNC if (rare) atomicOr(s, (1 << 30) - 1); SYNC atomicAdd(s, 1);",
        "s[t] = 0; SYNC atomicAdd((unsigned long long*)s, 1); atomicAdd(s + 2, rare ? 10000000 : 1);",
        "s[t] = t; SYNC if (t < 128) { SYNC x[s[255 - t]] = 1; } else if (rare) s[t] = 5000;",
        "s[t] = t; SYNC if (t < 128) { SYNC x[s[255 - t]] = 1; } x[0] = 1; if (rare && t > 127) s[t] = 5000;",
    ],
)
def test_every_write_that_can_reach_a_place_counts_for_its_range(body):
    head = "__shared__ __align__(8) int s[256]; bool rare = blockIdx.x == 777777;"
    assert check(f"{head} {body.replace('SYNC', '__syncthreads();')} x[t] = 1;", 256).verdict != "clean"


def test_an_earlier_launch_s_atomic_maximum_may_leave_the_old_value():
    source = """__global__ void lift(int* at) { atomicMax(at + blockIdx.x * 256 + threadIdx.x, 5); }
    __global__ void copy(const int* at, const char* x, char* y) {
        *y = x[at[blockIdx.x * 256 + threadIdx.x]];
    }
    void launch(int* at, const char* x, char* y) {
        lift<<<1 << 22, 256>>>(at);
        copy<<<1 << 22, 256>>>(at, x, y);
    }"""
    args = {"at": Tensor(N, "int32"), "x": Tensor(6, "int8"), "y": Tensor(1, "int8")}
    assert check_kernel(source, Launcher("launch", args)).verdict != "clean"
