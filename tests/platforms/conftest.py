"""Real installs, each in its own folder. They need git, make, micromamba and the package registries."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import requests

from tools.notebooks import ROOT


def run(*command, cwd, status=0, **environment):
    """Runs a command as a user with no GPU would, and returns all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=_environment(environment),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=1800,
    )
    assert done.returncode == status, f"{command}\n{done.stdout[-6000:]}"
    return done.stdout


def _environment(extra):
    outer = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "PYTEST", "PYTHONPATH"))}
    # CUDA_PATH hides the headers of any toolkit on this machine, which would cover for a missing wheel.
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "CUDA_PATH": os.devnull}
    return outer | hidden | {name: str(value) for name, value in extra.items()}


@pytest.fixture(name="run")
def run_fixture():
    return run


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Empty caches and settings. Each environment is about a gigabyte, so it is removed afterwards."""
    for name in ("LABKIT_CACHE", "IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    yield
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as it stands, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.fixture
def clone(repository, tmp_path):
    run("git", "clone", repository, "a clone", cwd=tmp_path)
    return tmp_path / "a clone"


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built from the sdist, so it shows that both are complete."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, cwd=repository)
    return next(folder.glob("*.whl"))


@pytest.fixture
def micromamba(tmp_path):
    """Runs a micromamba command on the environment in `tmp_path/env`, and returns that one's bin folder."""

    def call(*words, cwd=tmp_path):
        run("micromamba", *words, "--yes", "--quiet", "--prefix", tmp_path / "env", cwd=cwd)
        return tmp_path / "env" / "bin"

    assert shutil.which("micromamba"), "these tests need micromamba on PATH"
    return call


@pytest.fixture
def verdicts_hold(tmp_path):
    """Compiles lerp anew with some Python's NVRTC, checks both verdicts, and returns NVRTC's version."""
    code = """
import labkit
from wrapcheck.frontend import nvrtc
lerp = labkit.op("lerp")
for version, verdict in (("buggy", "bug"), ("fixed", "clean")):
    for dtype in ("float16", "bfloat16"):
        report = lerp.run(version, source=lerp.source(version) + "// mine", shape=2**31, dtype=dtype)
        assert report.verdict == verdict, report
print(nvrtc.version())
"""
    return lambda python: run(python, "-c", code, cwd=tmp_path).split()[-1]


class Server(requests.Session):
    """A Jupyter server on the loopback address."""

    def __init__(self, port):
        super().__init__()
        self.address, self.token = f"127.0.0.1:{port}", secrets.token_hex()
        self.headers["Authorization"] = f"token {self.token}"
        self.trust_env = False

    def request(self, method, path, **options):
        response = super().request(method, f"http://{self.address}{path}", **options | {"timeout": 120})
        response.raise_for_status()
        return response


@pytest.fixture
def serve(tmp_path):
    """Starts a command that ends in JupyterLab, and waits until it answers."""
    started = []

    def start(*command, cwd, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server, log = Server(port), tmp_path / "server.log"
        config = Path(os.environ["JUPYTER_CONFIG_DIR"], "jupyter_server_config.py")
        config.parent.mkdir(exist_ok=True)
        config.write_text("c.ServerApp.ip = '127.0.0.1'\n", encoding="utf-8")
        environment |= {"JUPYTER_PORT": port, "JUPYTER_TOKEN": server.token, "BROWSER": "true"}
        with log.open("wb") as file:
            words = [str(word) for word in command]
            server.process = psutil.Popen(
                words, cwd=cwd, env=_environment(environment), stdout=file, stderr=file
            )
        started.append(server.process)
        for _ in range(900):
            with contextlib.suppress(requests.ConnectionError):
                server.get("/api/status")
                return server
            if server.process.poll() is not None:
                break
            time.sleep(1)
        pytest.fail(f"JupyterLab did not start:\n{log.read_text(encoding='utf-8')[-6000:]}")

    yield start
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
