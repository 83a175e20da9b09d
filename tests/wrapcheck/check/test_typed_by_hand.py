"""Launch files as people type them, and the schema that helps them."""

import json
import re
from pathlib import Path

import json5
import jsonschema
import numpy as np
import pytest

import labkit
from labkit import LabkitError, Tensor, cli
from wrapcheck import DTYPES, SCHEMA_FILE, read_text
from wrapcheck.model.launch_file import LaunchFile

ROOT = Path(__file__).parents[3]
TWICE = (
    "__global__ void twice(float* x, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) x[i] *= 2; }"
)
BY_HAND = """// The launch in twice.cpp
{
  "$schema": "launch.schema.json",
  "source": "éèà/twice.cu",
  sizes: {n: 1000},  /* the default */
  "grid": "cdiv(n, 256)", "block": 256,
  "args": [{"name": "x", "shape": ["n"], "dtype": 'Float32'}, {"name": "n", "value": "n"},],
}
"""


def test_comments_trailing_commas_and_a_saved_schema_are_accepted(tmp_path, capsys):
    (tmp_path / "éèà").mkdir()
    (tmp_path / "éèà/twice.cu").write_text(TWICE, encoding="utf-8")
    (tmp_path / "twice.json5").write_text(BY_HAND, encoding="utf-8")
    assert cli.main(["schema"]) == 0
    (tmp_path / "launch.schema.json").write_text(capsys.readouterr().out, encoding="utf-8")
    assert cli.main(["ci", str(tmp_path)]) == 0
    assert "1 proved, 0 sampled, 0 bug, 0 inconclusive, 0 error" in capsys.readouterr().out


@pytest.mark.every_case
@pytest.mark.parametrize(
    "word",
    [
        "éèà",
        "ñ",
        "Größe",
        "ÀÉ",
        "я",
        "ğış",
        "索引",
        "²³¹",
        "🙂",
        "(n+WARPSIZE-1)",
        "~{ab~}",
        "\x1b[1mé\x1b[0m",
    ],
)
def test_valid_utf8_is_read_as_utf8(tmp_path, word):
    for text in (word, f'{{"source": "{word}/twice.cu"}}', f"{'int a = 1; ' * 30_000}// {word}"):
        (tmp_path / "k").write_text(text, encoding="utf-8")
        assert read_text(tmp_path / "k", 2**20) == text


@pytest.mark.parametrize(
    ("exact", "spellings"),
    [
        ("float32", ["Float32", "np.float32", "fp32", "F32", "torch.float", " float32 ", np.float32]),
        ("float16", ["torch.float16", "fp16", "half", "__half", "torch.half", "at::Half", "tl.float16"]),
        ("bfloat16", ["bf16", "BFloat16", "__nv_bfloat16"]),
        ("float64", ["double", "torch.double"]),
        ("int64", ["torch.long", "int64_t", "std::int64_t", "long long", "i64"]),
        ("int32", ["torch.int", "paddle.int32"]),
        ("float8_e4m3fn", ["torch.float8_e4m3fn", "fp8_e4m3", "tl.float8e4nv"]),
    ],
)
def test_a_dtype_may_be_spelled_as_any_library_spells_it(exact, spellings):
    assert {Tensor(1, spelling).dtype.name for spelling in spellings} == {exact}


@pytest.mark.parametrize("name", ["float", "Float", "np.float", "int", "long", "i8", "u8", "fp8"])
def test_a_dtype_that_libraries_disagree_on_is_called_ambiguous(name):
    with pytest.raises(LabkitError, match=r"is ambiguous: it is \w+\d"):
        Tensor(1, name)


def test_a_division_that_c_would_round_suggests_cdiv():
    with pytest.raises(LabkitError, match=r"grid must be a whole number.*cdiv"):
        labkit.check_kernel(TWICE, json5.loads(BY_HAND) | {"grid": "(n + 255) / 256"})


def test_a_float8_tensor_can_be_checked_and_a_newer_target_is_named():
    source = """#include <cuda_fp8.h>
    __global__ void k(__nv_fp8_e4m3* x, int n) {
        static_assert(__CUDA_ARCH__ >= 890, "needs FP8");
        x[(int)blockIdx.x * n] = x[0];
    }"""
    tensor = Tensor(2**32, "float8_e4m3fn", range=(-448, 448))
    launch = labkit.Launch(4096, 1, {"x": tensor, "n": 2**20})
    with pytest.raises(LabkitError, match="--arch sm_89"):
        labkit.check_kernel(source, launch)
    assert labkit.check_kernel(source, launch, arch="sm_89").verdict == "bug"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA_FILE.read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert set(schema["$defs"]["tensor"]["properties"]["dtype"]["anyOf"][0]["enum"]) == set(DTYPES)
    return jsonschema.Draft202012Validator(schema)


def test_the_schema_accepts_every_launch_file_of_the_project(validator):
    texts = (
        path.read_text("utf-8") for folder in ("tests", "corpus") for path in (ROOT / folder).rglob("*.json")
    )
    contents = [json.loads(text) for text in texts if re.search('"(grid|launcher)"', text)]
    launches = [content for content in contents if "args" in content]
    assert len(launches) > 100
    assert [error.message for launch in launches for error in validator.iter_errors(launch)] == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"gird": 1}, 'did you mean "grid"'),
        ({"allow_unproved": "yes"}, "true or false"),
        ({"sizes": [1]}, 'an object, such as {"n": 1000}'),
        ({"args": [{"name": "x", "shape": 1}]}, 'needs "dtype"'),
        ({"args": [{"name": "x", "fields": 1}]}, "must be a list"),
    ],
)
def test_the_schema_refuses_what_labkit_refuses(validator, change, said):
    content = json5.loads(BY_HAND) | change
    assert not validator.is_valid(content)
    with pytest.raises(LabkitError, match=re.escape(said)):
        LaunchFile(content).launch()
