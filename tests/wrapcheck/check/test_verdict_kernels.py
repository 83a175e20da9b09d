"""Every kernel in tests/wrapcheck/verdicts, through the command."""

import json
from pathlib import Path

import pytest

import labkit
from labkit.cli import main
from wrapcheck.frontend.nvcc import installed as nvcc_installed

FOLDER = Path(__file__).parents[1] / "verdicts"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
MUST_BE_BUGS = ("stores", "constants", "arrays", "open", "search")
MAY_STAY_OPEN = {"nvcc_signed_product"}
REFUSED = {"fill_too_large": "does not fit"}
OUT_OF_REACH = {"maxpool_ok", "persistent_queue_ok"}
STATUS = {"clean": 0, "bug": 1, "inconclusive": 3}


def run(name, *more):
    (kernel,) = (path for path in FOLDER.glob(f"{name}.*") if path.suffix != ".json")
    text, options = kernel.read_text(encoding="utf-8"), EXPECTED[name].get("options", [])
    for package in ("triton", "torch", "cupy"):
        if f"import {package}" in text:
            pytest.importorskip(package)
    if "--nvcc" in options and not nvcc_installed():
        pytest.skip("needs nvcc")
    return main(["check", str(kernel), "--launch", str(FOLDER / f"{name}.json"), *options, *more])


def report_of(name, capsys):
    status = run(name, "--json")
    report = json.loads(capsys.readouterr().out)
    assert status == STATUS[report["verdict"]]
    return report


def names(broken):
    return [name for name, known in EXPECTED.items() if known["broken"] == broken and name not in REFUSED]


def test_every_kernel_has_its_answer():
    assert {path.stem for path in FOLDER.glob("*.json")} == {*EXPECTED, "expected"}


@pytest.mark.parametrize("name", names(broken=True))
def test_a_broken_kernel_is_never_clean_and_its_line_is_named(name, capsys):
    report, known = report_of(name, capsys), EXPECTED[name]
    must_be_bug = known["kind"] in MUST_BE_BUGS and name not in MAY_STAY_OPEN
    assert report["verdict"] in (["bug"] if must_be_bug else ["bug", "inconclusive"])
    if "line" in known:
        named = report["findings"][:1] or report["unproved"]
        lines = {entry["line"] for entry in named}
        assert known["line"] in lines or (report["verdict"], lines) == ("inconclusive", {None})


@pytest.mark.parametrize("name", names(broken=False))
def test_a_right_kernel_is_never_a_bug(name, capsys):
    assert report_of(name, capsys)["verdict"] != "bug"


@pytest.mark.parametrize("name", [name for name in names(broken=False) if EXPECTED[name]["kind"] == "right"])
def test_the_prover_reaches_a_right_kernel(name, capsys):
    report = report_of(name, capsys)
    if asked := [finding["line"] for finding in report["findings"]]:
        report = labkit.check_kernel(FOLDER / f"{name}.cu", FOLDER / f"{name}.json", wraps=asked).to_json()
    assert report["verdict"] == ("inconclusive" if name in OUT_OF_REACH else "clean"), report["unproved"]


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_checked_as_described_is_refused(name, capsys):
    assert run(name) == 2
    assert REFUSED[name] in capsys.readouterr().err
