"""A check in a terminal: what it prints, and how it is stopped."""

import io
import json
import os
import signal
import sys
import threading

import pytest
import z3

import labkit
from labkit import Launch, Tensor, cli, views
from labkit.cli import output
from wrapcheck.prove import solver

ESCAPES = """__global__ void k(float* x) {
    printf("\\033[2J\\033]0;title\\a\\r");
    x[threadIdx.x + 1] = 1;  // \x1b[31m \x9b
}"""
NEEDS_Z3 = """__global__ void k(float* x, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i + i / 3 < n) x[i] = 1;
}"""
LAUNCH = {
    "grid": 2**20,
    "block": 256,
    "args": [{"name": "x", "shape": 1000, "dtype": "float32"}, {"name": "n", "value": 1000}],
}


@pytest.fixture
def check(tmp_path):
    def run(source, *words, launch=LAUNCH, name="k.cu"):
        (tmp_path / name).write_text(source, encoding="utf-8")
        (tmp_path / "k.json").write_text(json.dumps(launch), encoding="utf-8")
        return cli.main(["check", str(tmp_path / name), "--launch", str(tmp_path / "k.json"), *words])

    return run


@pytest.fixture(autouse=True)
def ctrl_c_is_heeded():
    """A job that a shell starts in the background inherits a SIGINT that is ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def is_inert(text):
    return text.replace("\n", "").replace("\t", "").isprintable()


def test_printing_a_report_prints_the_report_and_no_escape_code():
    reports = [labkit.check_kernel(ESCAPES, Launch(1, 1, {"x": Tensor(n)})) for n in (1, 2)]
    assert [str(report) for report in reports] == [views.text(report) for report in reports]
    assert r"\x1b[31m" in str(reports[0]) and r"\x1b[2J" in str(reports[1])
    assert all(is_inert(str(report)) for report in reports)


def test_an_error_that_quotes_the_source_has_no_escape_code():
    with pytest.raises(labkit.LabkitError) as raised:
        labkit.check_kernel('__global__ void k() {\n#error "\x1b[2J"\n}', Launch(1, 1, {}))
    assert "2J" in str(raised.value) and is_inert(str(raised.value))


@pytest.mark.parametrize("where", ["check", "__del__"])
def test_ctrl_c_within_z3_ends_with_status_130(check, monkeypatch, where):
    original, handler = getattr(z3.Solver, where), signal.getsignal(signal.SIGINT)

    def interrupted(*args):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return original(*args)

    monkeypatch.setattr(z3.Solver, where, interrupted)
    assert check(NEEDS_Z3) == 130
    assert signal.getsignal(signal.SIGINT) is handler
    assert check(NEEDS_Z3) == 0


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_z3_does_not_keep_ctrl_c_for_itself(check, monkeypatch):
    original = z3.Solver.check

    def slow(self, *args):
        a, b, c = (z3.Int(name, self.ctx) for name in "abc")
        self.add(a > 0, b > 0, a * a * a + b * b * b == c * c * c)
        self.set(rlimit=0, timeout=500)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        return original(self, *args)

    monkeypatch.setattr(z3.Solver, "check", slow)
    assert check(NEEDS_Z3) == 130


def test_a_question_that_its_count_does_not_stop_is_stopped_by_the_clock(check, monkeypatch):
    original = z3.Solver.check

    def endless(self, *_):
        self.reset()
        a, b, c = (z3.Int(name, self.ctx) for name in "abc")
        self.add(a > 0, b > 0, a * a * a + b * b * b == c * c * c)
        self.set(rlimit=0)
        return original(self)

    monkeypatch.setattr(solver, "QUESTION_SECONDS", 0.05)
    monkeypatch.setattr(z3.Solver, "check", endless)
    assert check(NEEDS_Z3) == 3


@pytest.mark.slow
def test_a_timeout_ends_with_status_2_and_changes_no_other_result(check, capsys):
    endless = {"launcher": "wait", "args": []}
    assert check("def wait():\n    while True: pass", "--timeout", "0.5", launch=endless, name="k.py") == 2
    assert "time limit of 0.5 s" in capsys.readouterr().err
    said = [(check(NEEDS_Z3, *words), capsys.readouterr().out) for words in ([], ["--timeout", "600"])]
    assert said[0] == said[1] and said[0][0] == 0
    assert check("oops", "--timeout", "600") == 2


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.drawn.set()


def test_a_terminal_gets_a_progress_line_only_when_the_check_is_slow(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(output, "QUIET_SECONDS", 600)
    with output.progress_line("checking k.cu") as say:
        say("compiling")
    assert terminal.getvalue() == ""
    monkeypatch.setattr(output, "QUIET_SECONDS", 0)
    with output.progress_line("checking \x1bk.cu"):
        assert terminal.drawn.wait(60)
    *_, line, blank, rest = terminal.getvalue().split("\r")
    assert line.endswith(r" s] checking \x1bk.cu") and (blank, rest) == (" " * len(line), "")


def test_a_usage_error_has_no_escape_code(capsys):
    assert cli.main(["schema", "\x9b2J"]) == 2
    assert is_inert(capsys.readouterr().err)
