"""A change that leaves a bug in place never makes the kernel clean."""

import re
from typing import NamedTuple

import pytest

import labkit
from labkit import Launch, Tensor

BLOCKS = 2**24


class Broken(NamedTuple):
    body: str  # one line, in which K stands for the literal
    type: str
    literal: int
    size: int  # of x


BROKEN = {
    "signed product": Broken("int at = (int)row * K; x[at] = 1;", "int", 129, BLOCKS * 129),
    "cancelled overflow": Broken("x[(int)row * K + threadIdx.x] = 1;", "int", 256, BLOCKS * 256),
    "unsigned product": Broken("x[row * K] = 1;", "unsigned", 768, BLOCKS * 768),
    "remainder": Broken("x[ids[row] * K % 1000003u] = 1;", "unsigned", 768, 1000003),
    "page number": Broken("x[row * K >> 12] = 1;", "unsigned", 4096, BLOCKS),
    "ring of 2^16": Broken("unsigned short at = row / K; x[at] = 1;", "unsigned", 255, 2**16),
    "ring of 2^8": Broken("unsigned char at = ids[row] / K; x[at] = 1;", "unsigned", 65000, 2**8),
    "below zero": Broken("x[(row - K) % 1000u] = 1;", "unsigned", 1, 1000),
    "narrowed bound": Broken("int n = K; if (row < n) x[row] = 1;", "long long", 2**32 + 9, BLOCKS),
    "stored index": Broken("((unsigned*)x)[row] = row * K;", "long long", 300, BLOCKS * 4),
    "64 bits": Broken("x[row] = row * K / 7 > 5;", "long long", 2**40, BLOCKS),
}
SUFFIX = {"int": "", "unsigned": "u", "long long": "LL"}
NAMES = {"k": "murmur_hash", "x": "ring", "ids": "seed", "row": "checksum", "at": "hash", "n": "mask"}
each = pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)


def check(broken, padding=0, names=None, as_parameter=False):
    names = names or {}
    body = broken.body.replace("K", "factor" if as_parameter else f"{broken.literal}{SUFFIX[broken.type]}")
    source = (
        f"__global__ void k(char* x, const unsigned* ids, {broken.type} factor) {{\n"
        f"unsigned row = blockIdx.x;\n{body}\n}}"
    )
    source = re.sub(r"(?<!\.)\b\w+", lambda word: names.get(word[0], word[0]), source)
    args = {
        "x": Tensor(broken.size + padding, "int8"),
        "ids": Tensor(BLOCKS + padding, "uint32", lambda i: i % BLOCKS),
        "factor": broken.literal,
    }
    return labkit.check_kernel(source, Launch(BLOCKS, 1, {names.get(n, n): v for n, v in args.items()}))


def told(report):
    assert report.verdict != "clean" and report.findings
    return report.verdict, report.findings[0].line


@each
@pytest.mark.parametrize("padding", [8, 1, 2**33])
def test_padding_the_tensors(broken, padding):
    assert told(check(broken, padding=padding)) == told(check(broken))


@each
def test_renaming(broken):
    assert told(check(broken, names=NAMES)) == told(check(broken))


@each
def test_passing_a_literal_as_a_parameter(broken):
    assert told(check(broken, as_parameter=True)) == told(check(broken))
