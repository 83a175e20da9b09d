"""The child process, with tasks that need no GPU."""

import math
import os
import subprocess
import sys
import threading
import time

import pytest

from wrapcheck import Measurement, gpu
from wrapcheck.gpu import parent
from wrapcheck.model.errors import LabkitError, Unavailable
from wrapcheck.model.launch import Tensor
from wrapcheck.process import Child, Lost


def test_results_errors_and_progress_come_back_past_printing():
    def refuse(_):
        raise Unavailable("no room")

    seen, lock = [], threading.Lock()
    with Child() as child:
        assert child.run(lambda say: (os.write(1, b"printf\n"), say("half"), 7)[2], 60, seen.append) == 7
        with pytest.raises(Unavailable, match="no room"):
            child.run(refuse, 60)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            child.run(lambda _: 1 / 0, 60)
        with pytest.raises(LabkitError, match="cannot be sent"):
            child.run(lambda _: lock, 60)
        with pytest.raises(Lost, match=r"(?s)died while filling.*last words"):
            child.run(lambda say: (say("filling"), os.write(2, b"last words"), os._exit(3)), 60)
    assert seen == ["half"]


def test_a_timeout_or_an_interrupt_leaves_no_child():
    def interrupt(_):
        raise KeyboardInterrupt

    for timeout, progress, error in ((0.2, None, Lost), (60, interrupt, KeyboardInterrupt)):
        with pytest.raises(error), Child() as child:
            child.run(lambda say: (say("running"), time.sleep(600)), timeout, progress)
        assert child.process.poll() is not None


def test_the_child_ends_with_its_parent():
    psutil = pytest.importorskip("psutil")
    script = (
        "import os, time; from wrapcheck.process import Child;"
        "Child().run(lambda say: (say(os.getpid()), time.sleep(99)), 99, lambda pid: print(pid, flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as middle:
        child = psutil.Process(int(middle.stdout.readline()))
        middle.kill()

    def gone():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert any(gone() or time.sleep(0.1) for _ in range(300))


def test_a_child_is_kept_until_a_job_ends_it(job, monkeypatch):
    def run(job, guards, cap, progress):
        progress("running")
        if job.launch.grid[0] == 4:
            os._exit(1)
        return Measurement("ok", str(os.getpid())), job.launch.grid[0] != 2

    monkeypatch.setattr(parent, "require", lambda: gpu.Device("card", "compute_75", "13.0", 10**10))
    monkeypatch.setattr(parent, "_run", run)
    seen = []
    done = gpu.measure([job("", {"x": Tensor(8)}, grid=grid) for grid in range(1, 6)], progress=seen.append)
    assert [one.outcome for one in done] == ["ok", "ok", "ok", "unknown", "ok"]
    assert done[0].message == done[1].message != done[2].message != done[4].message
    assert seen[-1] == "launch 5 of 5: running"


def test_importing_and_looking_for_a_gpu_load_no_cupy():
    script = "import sys; from wrapcheck import gpu; gpu.device(); sys.exit('cupy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.skipif(gpu.device() is not None, reason="this machine has a GPU")
def test_without_a_gpu_asking_for_one_says_what_to_do(job):
    with pytest.raises(Unavailable, match=r"No GPU is available.*simulator"):
        gpu.measure([job("", {})])


@pytest.mark.parametrize(
    ("log", "stopped", "verdict"),
    [
        ("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n", None, "0 errors"),
        ("========= Invalid __global__ read of size 2 bytes\n", "a fault", "invalid __global__ read"),
        ("========= ERROR SUMMARY: 0 errors\n", "launch refused", "launch refused"),
        ("========= Error: Device not supported\n", None, "no verdict: Device not supported"),
        ("", None, "no verdict: the tool gave no summary"),
    ],
)
def test_only_a_kernel_that_ran_gets_zero_errors(log, stopped, verdict):
    assert parent.sanitizer_verdict(log, stopped) == verdict


@pytest.mark.skipif(os.name == "nt", reason="the stand-in tool is a script")
def test_the_sanitizer_is_stopped_at_its_first_error(job, tmp_path, monkeypatch):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(
        f"#!{sys.executable}\nimport sys, pathlib\n"
        "log = pathlib.Path(sys.argv[sys.argv.index('--log-file') + 1])\n"
        "log.write_text('========= Invalid __global__ write of size 2 bytes')\n"
        "sys.stdin.buffer.read()\n",
        encoding="utf-8",
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(parent, "require", lambda: None)
    assert gpu.sanitize(job("", {})) is None
    tool.chmod(0o755)
    assert gpu.sanitize(job("", {}), timeout=math.inf) == "invalid __global__ write"
