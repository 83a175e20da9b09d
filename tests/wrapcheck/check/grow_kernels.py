"""Small functions for test_grow.py. A comment names each line that a test looks for."""

import torch
import triton
import triton.language as tl


@triton.jit
def flat_kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # flat
    tl.store(out + at, tl.load(x + at, mask=at < n), mask=at < n)


@triton.jit
def wide_kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n), mask=at < n)


def copy(x, kernel=flat_kernel):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), BLOCK=128)
    return out


def narrow(x):
    return copy(x)


def wide(x):
    return copy(x, wide_kernel)


def limited(x, most):
    if x.numel() > 2**most:
        raise ValueError("too large")
    return copy(x)


def doubling(x):
    assert len(x) & (len(x) - 1) == 0
    return copy(x)


def clamped(x):
    out = torch.empty_like(x)
    wide_kernel[(min(triton.cdiv(x.numel(), 128), 2**20),)](x, out, x.numel(), BLOCK=128)


def counted(x, out, n, block=128, mode="copy", dtype=torch.float16):
    assert (mode, dtype) == ("copy", torch.float16)
    flat_kernel[(triton.cdiv(n, block),)](x, out, n, BLOCK=block)


@triton.jit
def rows_kernel(x, weight, stride, width, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = x + tl.program_id(0) * stride  # rows
    tl.store(row + at, tl.load(weight + at, mask=at < width), mask=at < width)


def rows(x, weight):
    rows_kernel[(len(x),)](x, weight, x.stride(0), x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))


@triton.jit
def take_kernel(table, ids, out, WIDTH: tl.constexpr):
    at, i = tl.arange(0, WIDTH), tl.program_id(0).to(tl.int64)
    start = tl.load(ids + i) * WIDTH  # take
    tl.store(out + i * WIDTH + at, tl.load(table + start + at))


def take(table, ids):
    out = table.new_empty(len(ids), table.shape[1])
    take_kernel[(len(ids),)](table, ids, out, table.shape[1])
    return out


@triton.jit
def blocks_kernel(x, scales):
    i = tl.program_id(0)
    tl.store(x + i * 64 + tl.arange(0, 64), tl.load(scales + i))  # blocks


def blocks(x, scales):
    blocks_kernel[(len(x) // 64,)](x, scales)


@triton.jit
def ragged_kernel(x, scales, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(scales + tl.program_id(0)), mask=at < n)


def ragged(x, scales, block):
    block = block or 64
    ragged_kernel[(triton.cdiv(len(x), block),)](x, scales, len(x), block)


@triton.jit
def samples_kernel(x, length):
    sample = x + tl.program_id(1).to(tl.int64) * length * 128
    tl.store(sample + tl.program_id(0) * 128 + tl.arange(0, 128), 1)  # samples


def samples(x):
    assert len(x) < 2**16 and x.shape[2] == 128
    samples_kernel[(x.shape[1], len(x))](x, x.shape[1])


@triton.jit
def one_row_kernel(cache, position):
    tl.store(cache + position * 128 + tl.arange(0, 128), 1)


tuned_kernel = triton.autotune([triton.Config({"WIDE": True}), triton.Config({"WIDE": False})], key=[])


@tuned_kernel
@triton.jit
def either_kernel(x, WIDE: tl.constexpr):
    i = tl.program_id(0)
    if WIDE:
        i = i.to(tl.int64)
    tl.store(x + i * 64 + tl.arange(0, 64), 1)  # either


def either(x):
    either_kernel[(len(x) // 64,)](x)


class Backwards(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return wide(x)

    @staticmethod
    def backward(ctx, gradient):
        out = torch.empty_like(gradient)
        flat_kernel[(triton.cdiv(out.numel(), 128),)](gradient, out, out.numel(), BLOCK=128)
        return out
