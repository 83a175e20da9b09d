import numpy as np
import pytest

from labkit import LabkitError
from wrapcheck.model.expressions import assignments, evaluate, formula, parse_shape, whole


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2**31", 2**31),
        (" 2^31+1 ", 2**31 + 1),
        ("1 << 32", 2**32),
        ("0x7fffffff", 2**31 - 1),
        ("2_000_000", 2_000_000),
        ("2.2e9", 2_200_000_000),
        ("9.007199254740993e15", 2**53 + 1),
        ("cdiv(n, 256)", 4),
        ("min(n, 7) * max(2, 3)", 21),
        ("n / 8", 125),
        ("n // 3 % 100", 33),
        ("-1 / 4", -0.25),
    ],
)
def test_expressions_are_exact(text, value):
    result = evaluate(text, {"n": 1000})
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9**9**9", "too large"),
        ("1 << 10**9", "too large"),
        ("1e999", "too large"),
        ("1+" * 200 + "1", "at most 200 characters"),
        ("cdiv(n, 0)", "divides by zero"),
        ("m + 1", "'m' is not defined; the sizes are n"),
        *[(text, "not a number") for text in ("", "2 +", "'a' * 3", "[1]", "abs(n)", "True", "(-1) ** 0.5")],
    ],
)
def test_a_bad_expression_names_its_cause(text, cause):
    with pytest.raises(LabkitError, match=cause):
        evaluate(text, {"n": 1000})


def test_a_formula_is_vectorised_in_64_bits():
    index = np.array([0, 5, 2**33])
    assert formula("min(i * 3, n) + i % 2", {"n": 2**34})(index).tolist() == [0, 16, 2**34]
    assert formula("n + 1", {"n": 4}) == 5
    with pytest.raises(LabkitError, match="64-bit numbers"):
        formula("i * 2**70", {})


@pytest.mark.parametrize("value", [1.5, "3 / 2", True, None, [1], float("nan")])
def test_only_whole_numbers_are_sizes(value):
    with pytest.raises(LabkitError, match="rows must be a whole number"):
        whole(value, "rows")


@pytest.mark.parametrize("value", ["2^31,3", "(2**31, 3)", "[2**31, min(3, 4)]", ["2^31", np.int32(3)]])
def test_spellings_of_a_shape(value):
    assert parse_shape(value) == (2**31, 3)


@pytest.mark.parametrize(("value", "cause"), [("2,000,000", "commas separate"), ("4,-1", "negative")])
def test_bad_shapes(value, cause):
    with pytest.raises(LabkitError, match=cause):
        parse_shape(value)


def test_assignments():
    assert assignments(["n=2**3", "mode=a=b"]) == {"n": "2**3", "mode": "a=b"}
    for words, cause in ((["n"], "NAME=VALUE"), (["n=1", "n=2"], "twice")):
        with pytest.raises(LabkitError, match=cause):
            assignments(words)


@pytest.mark.parametrize("text", ["i ** 2", "i << 1", "min(i, 1, 2)", "1 if i else 2", "i or 2"])
def test_a_formula_refuses_what_it_cannot_vectorise(text):
    with pytest.raises(LabkitError, match="a formula of i takes"):
        formula(text, {})
