"""What is not proved, through each way in: `labkit check`, `labkit ci`, SARIF, pytest and the magic."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import labkit
from labkit.cli import main
from labkit.widgets import magics

SOURCE = """\
__global__ void hashed(float* x, long long n) { x[(blockIdx.x + 7) * 2654435761u % 99u] = 1; }
__global__ void shuffled(float* x, long long n) { int t = threadIdx.x; x[__shfl_sync(~0u, t, t) - t] = 1; }
"""
BY_TARGET = """\
__global__ void k(float* x, long long n) {
#if __CUDA_ARCH__ >= 900
    x[n] = 1;
#else
    x[0] = 1;
#endif
}
"""
ALLOW, REQUIRE = "--allow-unproved", "--require-proof"
each_policy = pytest.mark.parametrize(
    ("kernel", "keys", "options", "result"),
    [
        ("shuffled", {}, [], "inconclusive"),
        ("shuffled", {}, [ALLOW], "sampled"),
        ("shuffled", {"allow_unproved": True}, [], "sampled"),
        ("shuffled", {"allow_unproved": True}, [REQUIRE], "inconclusive"),
        ("shuffled", {}, [ALLOW, REQUIRE], "inconclusive"),
        ("hashed", {}, [], "inconclusive"),
        ("hashed", {}, [ALLOW], "inconclusive"),
        ("hashed", {}, ["--strict"], "bug"),
        ("hashed", {"wraps": [1]}, [REQUIRE], "proved"),
    ],
    ids=str,
)
STATUS = {"proved": 0, "sampled": 0, "bug": 1, "inconclusive": 3}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(kernel, source=SOURCE, **keys):
    args = [{"name": "x", "shape": ["n"], "dtype": "float32"}, {"name": "n", "value": "n"}]
    launch = {"kernel": kernel, "sizes": {"n": 10**8, "m": 1}, "grid": "n // 32", "block": 32, "args": args}
    Path("k.cu").write_text(source, encoding="utf-8")
    Path("k.json").write_text(json.dumps(launch | keys), encoding="utf-8")


def result_of(report):
    if report["verdict"] != "clean":
        return report["verdict"]
    return "proved" if report["evidence"]["proved"] else "sampled"


def sarif_results():
    (run,) = json.loads(Path("log.sarif").read_text(encoding="utf-8"))["runs"]
    return {result["ruleId"]: result for result in run["results"]}


@each_policy
def test_check(capsys, kernel, keys, options, result):
    save(kernel, **keys)
    assert main(["check", "k.cu", "--launch", "k.json", "--json", *options]) == STATUS[result]
    report = json.loads(capsys.readouterr().out)
    assert result_of(report) == result
    assert bool(report["unproved"]) == (result in ("sampled", "inconclusive"))


@each_policy
def test_the_magic(kernel, keys, options, result):
    save(kernel, **keys | ({"wraps": [2]} if "wraps" in keys else {}))  # the magic has line 1
    assert result_of(magics.check_kernel(" ".join(["k.json", *options]), SOURCE).to_json()) == result


@each_policy
def test_ci(capsys, kernel, keys, options, result):
    save(kernel, **keys)
    assert main(["ci", ".", "--json", *options]) == STATUS[result]
    assert json.loads(capsys.readouterr().out)[0]["status"] == result


@pytest.mark.parametrize(
    ("kernel", "options", "words", "status", "total"),
    [
        ("shuffled", "", [], 1, "1 inconclusive"),
        ("shuffled", "allow_unproved=True", [], 0, "1 sampled"),
        ("shuffled", "allow_unproved=True", ["--labkit-require-proof"], 1, "1 sampled"),
        ("hashed", "allow_unproved=True", [], 1, "1 inconclusive"),
    ],
)
def test_the_plugin_for_pytest(kernel, options, words, status, total):
    save(kernel)
    suite = f"import labkit\ndef test(): labkit.check_kernel('k.cu', 'k.json', {options})"
    Path("test_k.py").write_text(suite, encoding="utf-8")
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(Path(labkit.__file__).parents[1])}
    plugin = ["-p", "wrapcheck.check.project.plugin", "--labkit-sarif", "log.sarif"]
    command = [sys.executable, "-m", "pytest", *plugin, *words]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status and total in done.stdout
    assert ("unmarked-wrap" in sarif_results()) == (kernel == "hashed")


def test_an_assertion_fails_on_what_is_open_and_says_what_to_do():
    save("shuffled")
    with pytest.raises(AssertionError, match="allow_unproved=True"):
        labkit.assert_clean("k.cu", "k.json")
    assert not labkit.assert_clean("k.cu", "k.json", allow_unproved=True).evidence.proved


def test_a_question_is_printed_with_its_line_its_values_and_its_mark(capsys):
    save("hashed")
    assert main(["check", "k.cu", "--launch", "k.json"]) == 3
    said = " ".join(capsys.readouterr().out.split())
    assert "Line 1 wraps" in said and "> 1 __global__ void hashed" in said
    assert f"exact {7 * 2654435761:,}" in said and f"machine {7 * 2654435761 % 2**32:,}" in said
    assert "`// labkit: wraps`" in said and ALLOW not in said


def test_a_question_is_a_warning_on_its_line_in_sarif(capsys):
    save("hashed", "\n" + SOURCE)
    assert main(["ci", ".", "--sarif", "log.sarif"]) == 3
    assert '"wraps": [2]' in capsys.readouterr().out
    asked = sarif_results()["unmarked-wrap"]
    place = asked["locations"][0]["physicalLocation"]
    assert (asked["level"], place["artifactLocation"]["uri"]) == ("warning", "k.cu")
    assert place["region"] == {"startLine": 2}


@pytest.mark.slow
def test_a_caution_reaches_the_report_the_table_and_sarif(capsys):
    save("k", BY_TARGET)
    for command in (["check", "k.cu", "--launch", "k.json"], ["ci", ".", "--sarif", "log.sarif"]):
        assert main(command) == 1
        assert "Caution: This is the code for compute_90" in capsys.readouterr().out
    assert "compute_90" in sarif_results()["caution"]["message"]["text"]
