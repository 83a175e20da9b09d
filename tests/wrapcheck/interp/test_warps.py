"""Lanes of one warp that meet from different branches."""

from pathlib import Path

import numpy as np
import pytest

import labkit
from labkit import Launch, Tensor

SPLIT = Path(__file__).parents[1] / "hard" / "split_warp"
KERNELS = {
    "shuffle": (
        "if (t % 32 < 16) v = __shfl_xor_sync(~0u, t, 16); else v = __shfl_xor_sync(~0u, -t, 16);",
        lambda t: np.where(t % 32 < 16, -(t ^ 16), t ^ 16),
    ),
    "ballot": (
        "if (t % 2) v = __ballot_sync(~0u, t % 32 == 1); else v = __ballot_sync(~0u, t % 32 == 4);",
        lambda t: t * 0 + 18,
    ),
    "match": (
        "if (t % 2) v = __popc(__match_any_sync(~0u, t / 4));else v = -__popc(__match_any_sync(~0u, t / 4));",
        lambda t: np.where(t % 2, 4, -4),
    ),
    "reduce": (
        "if (t % 2) v = __reduce_add_sync(~0u, 1); else v = __reduce_add_sync(~0u, 10);",
        lambda t: t * 0 + 176,
    ),
    "through shared memory": (
        """__shared__ int s[64];
        if (t % 2) { s[t] = t; __syncwarp(); v = s[t - 1]; }
        else { s[t] = t; __syncwarp(); v = s[t + 1]; }""",
        lambda t: t ^ 1,
    ),
    "a half first": (
        """if (t % 32 < 16) { v = __shfl_xor_sync(0xffff, t, 1); v = __shfl_xor_sync(~0u, v, 16); }
        else v = __shfl_xor_sync(~0u, t, 16);""",
        lambda t: np.where(t % 32 < 16, t ^ 16, t ^ 17),
    ),
    "in a loop": (
        """for (int k = 0; k < 5; ++k)
        if ((t + k) % 2) v += __shfl_xor_sync(~0u, t, 1); else v += __shfl_xor_sync(~0u, t, 1) + 1;""",
        lambda t: 5 * (t ^ 1) + 3 - t % 2,
    ),
    "after a return": (
        "if (t % 32 > 7) { out[t] = 255; return; } v = __ballot_sync(~0u, 1);",
        lambda t: t * 0 + 255,
    ),
    "after uneven trips": (
        "for (int k = 0; k < t; ++k) v += 2; v = __shfl_xor_sync(~0u, v, 1);",
        lambda t: 2 * (t ^ 1),
    ),
    "the rest at a barrier": (
        "v = t; if (t < 8) v = __shfl_xor_sync(~0u, t, 1); __syncthreads();",
        lambda t: np.where(t < 8, t ^ 1, t),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_lane_gets_its_partners_value(name, either_compiler):
    body, right = KERNELS[name]
    source = f"__global__ void k(int* out) {{ int t = threadIdx.x, v = 0;\n{body}\nout[t] = v; }}"
    launch = Launch(2, 64, {"out": Tensor(64, "int32")})
    report = labkit.check_kernel(source, launch, reference={"out": right}, arch="compute_80")
    assert report.verdict == "clean"
    assert [span.state for span in report.tensors[0].spans] == ["right"]


def test_an_index_from_the_other_branch_is_no_fault():
    assert labkit.check_kernel(SPLIT / "fixed.cu", SPLIT / "launch.json").verdict == "clean"
