"""A real JupyterLab on loopback, with a learner's copy of lesson 01, and a real Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from labkit import workbook

LESSON = "01_lerp.ipynb"
PATIENCE_S = 180  # for any one condition; only a failing test waits this long
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]
SETTINGS = {
    # Every cell stays in the page, whether or not it is in view.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs chromium on PATH")
    return path


@pytest.fixture(scope="module")
def lesson_url(chromium, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    (home / "lessons").mkdir()
    (home / "lessons" / LESSON).write_bytes(workbook.fresh_copy(workbook.source_folder() / LESSON))
    for name, values in SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    token = secrets.token_hex(16)
    environment = {
        "JUPYTER_TOKEN": token,
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
        "CUDA_VISIBLE_DEVICES": "-1",
        **{f"JUPYTER_{name}_DIR": str(home / name.lower()) for name in ("CONFIG", "DATA", "RUNTIME")},
    }
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
    ]
    command += ["--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    log = home / "server.log"
    with log.open("wb") as sink:
        server = psutil.Popen(
            command, cwd=home / "lessons", env=os.environ | environment, stdout=sink, stderr=subprocess.STDOUT
        )
    try:
        yield f"{_address(server, home / 'runtime', log)}lab/tree/{LESSON}?token={token}"
    finally:
        family = [server, *server.children(recursive=True)] if server.poll() is None else []
        server.terminate()
        for process in psutil.wait_procs(family, timeout=15)[1]:
            process.kill()


def _address(server, runtime, log):
    """The server's URL, once it has written down the port that it got."""
    deadline = time.monotonic() + PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        for path in runtime.glob("jpserver-*.json"):
            if (text := path.read_text(encoding="utf-8")).rstrip().endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    pytest.fail(f"JupyterLab did not start:\n{log.read_text(encoding='utf-8')}")


@pytest.fixture(scope="module")
def page(chromium, lesson_url):
    """The lesson, open at a projector's width, with its kernel ready and nothing run."""
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1024, "height": 768})
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(lesson_url)
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        yield page
        browser.close()
