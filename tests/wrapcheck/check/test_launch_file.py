import copy
import json

import numpy as np
import pytest

from labkit import LabkitError
from wrapcheck.model.launch_file import LaunchFile

X = {"name": "x", "shape": ["n", 2], "dtype": "int32", "fill": "i * 2", "set": {"m - 1": 7}}
VIEW = {"name": "view", "fields": [X, {"name": "strides", "dtype": "int32", "value": [2, 1]}]}
GOOD = {
    "kernel": "k",
    "sizes": {"n": 1000, "m": "2 * n"},
    "grid": ["cdiv(m, 256)"],
    "block": 256,
    "shared": "4 * 256",
    "args": [X, {"name": "count", "value": "m"}, {"name": "bias", "value": None}, VIEW],
}


def test_numbers_are_expressions_of_the_sizes():
    launch = LaunchFile(GOOD).launch(n="2^31")
    assert (launch.grid, launch.block, launch.shared) == ((2**24, 1, 1), (256, 1, 1), 1024)
    assert (launch.args["count"], launch.args["bias"]) == (2**32, None)
    assert launch.args["x"].at(np.array([3, 2**32 - 1])).tolist() == [6, 7]
    assert launch.tensors["view.x"].shape == (2**31, 2)


@pytest.mark.parametrize(
    ("fill", "dtype", "values"),
    [
        ("zeros", "float16", [0, 0]),
        (3, "int8", [3, 3]),
        ("-inf", "float32", [-np.inf, -np.inf]),
        ("arange", "int64", [1, 300]),
        ("pattern", "uint8", [1, 49]),
        ("pattern", "bfloat16", [-124 / 128, -76 / 128]),
        ("table.npy", "int32", [-1, -300]),
    ],
)
def test_fills(tmp_path, fill, dtype, values):
    np.save(tmp_path / "table.npy", -np.arange(400, dtype=np.int32))
    content = {"grid": 1, "block": 1, "args": [{"name": "x", "shape": 400, "dtype": dtype, "fill": fill}]}
    (tmp_path / "launch.json").write_text(json.dumps(content), encoding="utf-16")
    tensor = LaunchFile.read(tmp_path / "launch.json").launch().args["x"]
    assert tensor.wide(np.array([1, 300])).tolist() == values


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gird": 1}, 'did you mean "grid"'),
        ({"format": 2}, "format 2"),
        ({"grid": [1, 1, 1, 1]}, "grid needs one to three"),
        ({"block": "n / 3"}, "block must be a whole number"),
        ({"sizes": {"n": "9**9**9"}}, "size n.*too large"),
        ({"sizes": {"m": "n", "n": 1}}, "'n' is not defined"),
        ({"args": {"x": X}}, "must be a list"),
        ({"args": [X, X]}, "two entries called 'x'"),
        ({"args": [{"value": 1}]}, 'entry 1 .* "name"'),
        ({"args": [{"name": "x"}]}, "'x'.*\"shape\""),
        ({"args": [X | {"dtype": "float17"}]}, "'x'.*float17"),
        ({"args": [X | {"fill": "random"}]}, "unknown fill 'random'"),
        ({"args": [X | {"fill": 2**40}]}, "does not fit in int32"),
        ({"args": [X | {"fill": "absent.npy"}]}, "absent.npy"),
        ({"args": [X | {"shape": [-1]}]}, "negative"),
        ({"args": [X | {"shape": ["2^60"]}]}, "limit"),
        ({"args": [X | {"set": {"m": 1}}]}, "2,?000"),
    ],
)
def test_a_mistake_is_named(change, cause):
    with pytest.raises(LabkitError, match=cause):
        LaunchFile(GOOD | change).launch()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ('{"grid": 1,\n "block" 1}', "line 2"),
        ('{"grid": 1, "grid": 2}', "twice"),
        ("[]", "must be an object"),
        ("{}", 'needs "grid"'),
        pytest.param("[" * 100_000, "launch.json", id="deep"),
    ],
)
def test_a_file_that_is_no_launch(tmp_path, text, cause):
    (tmp_path / "launch.json").write_text(text, encoding="utf-8")
    with pytest.raises(LabkitError, match=cause):
        LaunchFile.read(tmp_path / "launch.json")


def places(node):
    """Each (container, key) within JSON data."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.parametrize(
    "junk", [None, True, -1, 0.5, float("nan"), 10**400, "", "?", [], [[1]], {"a": 1}], ids=type
)
def test_junk_in_any_place_is_accepted_or_refused_but_never_crashes(junk):
    content, refused = copy.deepcopy(GOOD), 0
    for node, key in list(places(content)):
        kept, node[key] = node[key], junk
        try:
            LaunchFile(content).launch()
        except LabkitError:
            refused += 1
        node[key] = kept
    assert refused > 20
