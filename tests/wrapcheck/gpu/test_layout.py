"""Memory arithmetic and argument packing, which need no GPU."""

import struct

import numpy as np
import pytest

from wrapcheck import gpu
from wrapcheck.gpu import layout, parent
from wrapcheck.gpu.raw import parameter_bytes
from wrapcheck.model.errors import Unavailable
from wrapcheck.model.launch import Expect, Struct, Tensor

N = 2_281_701_379


def lerp(job):
    half = {name: Tensor(N, "float16") for name in ("dx", "dy")}
    return job("", {"x": Tensor(N, "float16", "pattern"), **half}, {name: Expect(abs) for name in half})


@pytest.mark.parametrize("size", [0, 1, 1000, 2**20, 2**20 + 1, N])
@pytest.mark.parametrize(("dtype", "offset"), [("float16", 0), ("float16", 3), ("uint8", 17), ("float64", 1)])
def test_a_tensor_ends_at_the_guard_and_keeps_its_offset(job, size, dtype, offset):
    tensor = Tensor(size, dtype, offset=offset)
    plan = layout.lay_out(job("", {"a": tensor, "b": tensor}), guards=True)
    a, b = plan.regions.values()
    assert a.lead >= 0 and 0 <= a.size - a.lead - tensor.nbytes < 16
    assert (a.start + a.lead) % 16 == offset * tensor.dtype.itemsize % 16
    assert a.start == b.start - a.start - a.size == plan.size - b.start - b.size == 2**37


@pytest.mark.parametrize("guards", [True, False])
@pytest.mark.parametrize("size", [N, 2**36 + 5])
def test_pages_that_share_memory_hold_the_same_values(job, guards, size):
    tensor = Tensor(size, "float16", "pattern", set={2**31: 7, size - 1: 8, 5_000_000: 9}, offset=1)
    region = layout.lay_out(job("", {"x": tensor}), guards).regions["x"]
    first = {piece.memory: piece for piece in region.distinct}
    runs = region.own_elements()
    assert sum(piece.size for piece in region.pieces) == region.size
    assert sum(piece.size for piece in region.distinct) < tensor.nbytes / 5
    for piece in region.pieces:
        if first[piece.memory] is not piece:
            mine, theirs = ((one.start - region.lead) // 2 for one in (piece, first[piece.memory]))
            assert (mine - theirs) % 251 == 0 and mine + piece.size // 2 <= size
            assert any(theirs in run and theirs + piece.size // 2 <= run.stop for run in runs)
            for start in (mine, theirs):
                assert not any(start <= index < start + piece.size // 2 for index in tensor.set)
    assert all(any(index in run for run in runs) for index in (0, *tensor.set))


def test_only_known_inputs_share_pages(job):
    assert gpu.bytes_needed(job("", {"x": Tensor(N, fill="pattern")})) < 2e9
    assert gpu.bytes_needed(job("", {"x": Tensor(N, fill="arange")})) > 4 * N
    assert gpu.bytes_needed(job("", {"y": Tensor(N, fill="pattern")})) > 4 * N


def test_two_true_size_outputs_fit_a_small_card(job):
    assert 4 * N < gpu.bytes_needed(lerp(job)) < 12e9


def test_without_guards_a_wrapped_index_lands_in_the_neighbour(job):
    plan = layout.lay_out(lerp(job), guards=False)
    assert list(plan.regions) == ["neighbour", "dx", "dy", "x"]
    assert plan.regions["dx"].start + plan.regions["dx"].lead == 2 * 2**31
    assert plan.size == sum(region.size for region in plan.regions.values())


def test_what_does_not_fit_is_refused_before_any_child_starts(job, monkeypatch):
    monkeypatch.setattr(parent, "require", lambda: gpu.Device("card", "compute_75", "13.0", 10**10))
    monkeypatch.setattr(parent, "Child", None)
    jobs = [job("", {"x": Tensor(8)}), lerp(job)]
    needed = f"{gpu.bytes_needed(jobs[1]):,} bytes"
    with pytest.raises(Unavailable, match=f"{needed}.*card's is 10,000,000,000"):
        gpu.measure(jobs)
    with pytest.raises(Unavailable, match=f"{needed}.*cap is 5,000,000,000"):
        gpu.measure(jobs, memory_cap=5 * 10**9)
    monkeypatch.setenv("LABKIT_GPU_MEMORY", "4e9")
    with pytest.raises(Unavailable, match="cap is 4,000,000,000"):
        gpu.measure(jobs, memory_cap=5 * 10**9)


def test_parameters_are_packed_as_c_lays_them_out(job):
    view = Struct({"n": ("int16", -2), "data": Tensor(4), "strides": ("int32", [1, 2])})
    args = {"view": view, "n": 2**32 + 5, "w": 0.5, "nothing": None}
    packed = parameter_bytes(
        job("", args, types={"view": 24, "n": "int32", "w": "float16"}), {"view.data": 99}
    )
    assert packed == [struct.pack("<h6xQii", -2, 99, 1, 2), b"\5\0\0\0", np.float16(0.5).tobytes(), bytes(8)]
