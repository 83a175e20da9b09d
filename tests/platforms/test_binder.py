"""Builds as repo2docker does, without Docker: a base environment, binder/environment.yml, then postBuild."""

import contextlib
import json
import os
import threading
import time
import uuid

import psutil
import websocket

from labkit import workbook

BASE = ["python=3.12", "pip", "jupyterlab", "notebook", "jupyterhub-singleuser"]
GUARANTEED_MB = 450


def execute(socket, code):
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": "test", "version": "5.3"}
    content = {"code": code, "silent": False}
    request = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}
    socket.send(json.dumps(request))
    while True:
        frame = socket.recv()
        reply = json.loads(frame) if isinstance(frame, str) else {}  # bytes: a widget's picture
        if reply.get("msg_type") == "execute_reply":
            assert reply["content"]["status"] == "ok", f"{code}\n{reply['content']}"
            return


def run_lesson(server, path):
    """Runs it in one of the server's kernels. Exercises are edited, so that NVRTC's memory counts too."""
    cells = server.get(f"/api/contents/{path}").json()["content"]["cells"]
    kernel = server.post("/api/kernels", json={"path": "workbook"}).json()["id"]
    url = f"ws://{server.address}/api/kernels/{kernel}/channels?token={server.token}"
    with contextlib.closing(websocket.create_connection(url, timeout=600)) as socket:
        for code in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
            execute(socket, code + "\n// my edit" * code.startswith("%%exercise"))
    server.delete(f"/api/kernels/{kernel}")


@contextlib.contextmanager
def sampled_megabytes(root):
    """The resident memory of a process and its children, added up every 20 ms."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.02):
            with contextlib.suppress(psutil.NoSuchProcess):
                samples.append(sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def test_every_lesson_on_one_cpu_within_binders_memory(clone, micromamba, serve, run):
    micromamba("create", "--channel", "conda-forge", *BASE)
    programs = micromamba("install", "--file", "binder/environment.yml", cwd=clone)
    path = os.pathsep.join([str(programs), os.environ["PATH"]])
    run("binder/postBuild", cwd=clone, PATH=path)
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    server = serve(*one_cpu, "jupyter-lab", "--allow-root", cwd=clone, PATH=path)
    server.get("/lab")
    peaks = {}
    for lesson in workbook.lessons():
        start = time.monotonic()
        with sampled_megabytes(server.process) as samples:
            run_lesson(server, f"workbook/{lesson.name}")
        peaks[lesson.name] = max(samples)
        print(f"{lesson.name}: {max(samples):.0f} MB with the server, {time.monotonic() - start:.0f} s")
    assert max(peaks.values()) <= GUARANTEED_MB, peaks
