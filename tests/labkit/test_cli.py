"""The command line's contract: its JSON and its exit statuses."""

import _thread
import json
import signal
import subprocess
import sys

import pytest

import labkit
from labkit.cli import main
from wrapcheck import interp

SOURCE = """// Größe: 索引
#ifndef INDEX
#define INDEX int
#endif
extern "C" __global__ void fill(char* x, long long n) {
    INDEX i = (INDEX)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = 1;
}
"""
LAUNCH = {
    "kernel": "fill",
    "sizes": {"n": "2^31 + 64"},
    "grid": ["cdiv(n, 64)", 1, 1],
    "block": [64, 1, 1],
    "args": [{"name": "x", "shape": ["n"], "dtype": "int8", "fill": "zeros"}, {"name": "n", "value": "n"}],
}


@pytest.fixture
def check(tmp_path):
    """Saves a kernel and a launch in an awkwardly named folder, and gives the command to check them."""

    def command(source=SOURCE, launch=LAUNCH, file="my kernel.cu", encoding="utf-8"):
        folder = tmp_path / "größe & co"
        folder.mkdir(exist_ok=True)
        (folder / file).write_bytes(source.encode(encoding))
        (folder / "launch.json").write_bytes(json.dumps(launch).encode(encoding))
        return ["check", str(folder / file), "--launch", str(folder / "launch.json")]

    return command


@pytest.fixture
def run(capsys):
    return lambda *words: (main([*words, "--json"]), json.loads(capsys.readouterr().out))


def test_a_bug_has_status_1_and_the_promised_keys(check, run):
    status, report = run(*check())
    first, evidence = report["findings"][0], report["evidence"]
    assert (status, report["verdict"], first["line"]) == (1, "bug", 6)
    assert first["kind"] in ("overflow", "narrowing")
    assert first["block"] == [2**25, 0, 0]
    assert first["exact"] == 2**31 + first["thread"][0] == first["machine"] + 2**32
    assert report["outcome"] == {"debug": "out_of_bounds", "optimized": "out_of_bounds"}
    assert (evidence["backend"], evidence["blocks_total"]) == ("sim", 2**25 + 1)
    assert 0 < evidence["blocks_run"] < evidence["blocks_total"]
    assert "first_failing" not in report


@pytest.mark.parametrize("options", [["-D", "INDEX=size_t"], ["--size", "n=2^31"]])
def test_clean_has_status_0(check, run, options):
    status, report = run(*check(), *options)
    assert (status, report["verdict"], report["findings"]) == (0, "clean", [])
    assert report["outcome"] == {"debug": "ok", "optimized": "ok"}


def test_inconclusive_has_status_3(check, run):
    status, report = run(*check(SOURCE.replace("x[i] = 1", 'asm volatile("frobnicate;")')), "--size", "n=64")
    assert (status, report["verdict"]) == (3, "inconclusive")


def test_vary(check, run):
    status, report = run(*check(), "--vary", "n")
    assert (status, report["first_failing"]) == (1, 2**31 + 1)


def test_headers_and_templates(check, run, tmp_path):
    (tmp_path / "index.cuh").write_text("#define INDEX T\n", encoding="utf-8")
    source = '#include "index.cuh"\n' + SOURCE.replace('extern "C"', "template <class T>")
    statuses = [
        run(*check(source), "-I", str(tmp_path), "--kernel", f"fill<{T}>")[0] for T in ("int", "size_t")
    ]
    assert statuses == [1, 0]


@pytest.mark.parametrize(("build", "other"), [("debug", "optimized"), ("optimized", "debug")])
def test_ptx_speaks_for_its_own_build_only(check, run, build, other):
    status, report = run(*check(labkit.ptx(SOURCE, debug=build == "debug"), file="fill.ptx"))
    assert (status, report["outcome"]) == (1, {build: "out_of_bounds", other: "unknown"})
    if build == "debug":
        assert report["findings"][0]["line"] == 6


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_files_as_windows_saves_them(check, run, encoding):
    assert run(*check(SOURCE.replace("\n", "\r\n"), encoding=encoding)) == run(*check())


def test_list_and_run(run):
    status, names = run("list")
    assert status == 0 and {"lerp", "cross", "allclose"} <= set(names)
    assert run("run", "lerp")[0] == 1
    assert run("run", "lerp", "--version", "fixed")[0] == 0


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"source": SOURCE.replace("= 1;", "= one;")}, [], "my kernel.cu(7): error"),
        ({"source": "#include <other/library.h>\n" + SOURCE}, [], "nvcc -G -ptx"),
        ({"file": "fill.ptx"}, [], "fill.ptx"),
        ({"launch": LAUNCH | {"args": []}}, [], "takes 2 arguments"),
        ({"launch": LAUNCH | {"kernel": "empty"}}, [], "no kernel named 'empty'"),
        ({"launch": [LAUNCH]}, [], "must be an object"),
        ({}, ["--size", "n=9**9**9"], "too large"),
        ({}, ["--vary", "rows"], "no size called 'rows'"),
        ({}, ["--backend", "cpu"], "--backend"),
    ],
)
def test_bad_input_has_status_2_and_names_its_cause(check, capsys, files, options, cause):
    assert main([*check(**files), *options, "--json"]) == 2
    out, err = capsys.readouterr()
    assert not out and cause in err and "Traceback" not in err


@pytest.mark.parametrize(
    "words",
    [["run", "lrep"], ["run", "lerp", "shap=3"], ["run", "lerp", "--version", "best"], ["check", "k.cu"]],
)
def test_a_bad_command_has_status_2(words):
    assert main(words) == 2


def test_ctrl_c_stops_a_simulation(check, capsys, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    run = interp.run_blocks
    monkeypatch.setattr(interp, "run_blocks", lambda *a, **k: (_thread.interrupt_main(), run(*a, **k)))
    assert main(check()) == 130
    assert capsys.readouterr().err.strip() == "Interrupted."


def test_the_status_and_the_text_reach_the_shell(check):
    done = subprocess.run([sys.executable, "-m", "labkit", *check()], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"INDEX i = (INDEX)blockIdx.x" in done.stdout


def test_a_finding_in_host_code_is_marked_and_has_the_one_thread_of_its_launcher():
    first = labkit.op("lerp").run(weight=2281701379).to_json()["findings"][0]
    assert (first["host"], first["block"], first["thread"]) == (True, (0, 0, 0), (0, 0, 0))


def test_a_search_starts_from_a_given_size(check, capsys):
    assert main([*check(), "--vary", "n", "--from", "3e9", "--up-to", "3e9", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_failing"] == 3 * 10**9


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_file_name_that_is_not_utf8(check, capsys, either_compiler):
    command = check(file="k\udcff.cu")
    assert main([*command, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["findings"][0]["file"] == "k\ufffd.cu"
    assert main([*command, "-D", "INDEX=\udcff"]) == 2
    assert "is not UTF-8" in capsys.readouterr().err
