"""A shape whose commas could be thousands is legal, and the report opens by saying how it was read."""

import re

import pytest

import labkit
from labkit import views
from labkit.ops.commas import other_reading


@pytest.mark.parametrize(
    ("typed", "other"),
    [
        ("2,281,701,379", "2_281_701_379"),
        ("715,827,884, 3", "715_827_884, 3"),
        ("715,827,884,3", "715_827_884,3"),
        ("[65,536, 32,768]", "[65_536, 32_768]"),
        ("2,147,483,648+1", "2_147_483_648+1"),
        ("2, 281", None),
        ("2^23,256", None),
        ("2**23,256", None),
        ("32769,1,256,256", None),
        ("3,224,224", "3_224_224"),
        ("3,5", None),
    ],
)
def test_the_other_reading(typed, other):
    assert other_reading(typed) == other


@pytest.mark.parametrize(
    ("op", "settings", "said"),
    [
        ("lerp", {"shape": "2,281,701,379"}, "4 dimensions.*149,311,598 elements"),
        ("lerp", {"shape": 500, "weight": "2,500"}, "weight=2,500.*2 dimensions.*1,000 elements"),
        ("cross", {"shape": "715,827,884, 3"}, "4 dimensions.*1,568,140,860 elements"),
        ("grid_sample", {"shape": "1,1,2,2", "grid": "1,100,100,2"}, "grid=.*4 dimensions"),
    ],
)
def test_the_reading_stands_above_the_verdict(op, settings, said):
    report = labkit.op(op).run(**settings)
    for shown in (views.text(report), views.html(report)):
        assert re.search(f"{said}.*(CLEAN|Clean)", " ".join(shown.split()))
        assert shown.count("was read as") == 1


def test_an_ops_own_shape_gets_no_caution():
    assert "was read as" not in views.text(labkit.op("sweep/renorm").run(shape="2,257"))
