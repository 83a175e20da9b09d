"""A real JupyterLab on loopback, with learners' copies of the lessons, and a real Chromium."""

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

PATIENCE_S = 180  # for any one condition; only a failing test waits this long
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]
SETTINGS = {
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
def lab(chromium, tmp_path_factory):
    """Its folder, URL and token. It is started as a learner starts it."""
    home = tmp_path_factory.mktemp("lab")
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
    (home / "config").mkdir()
    options = {
        "ServerApp": {"ip": "127.0.0.1", "port": 0},
        "LabApp": {"open_browser": False, "extension_manager": "readonly"},  # the default one asks PyPI
    }
    for name in ("server", "lab"):
        (home / "config" / f"jupyter_{name}_config.json").write_text(json.dumps(options), encoding="utf-8")
    command = [sys.executable, "-m", "labkit", "lab", "lessons"]
    log = home / "server.log"
    with log.open("wb") as sink:
        server = psutil.Popen(
            command, cwd=home, env=os.environ | environment, stdout=sink, stderr=subprocess.STDOUT
        )
    try:
        yield home / "lessons", _address(server, home / "runtime", log), token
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
def browser(chromium):
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def open_lesson(lab, browser):
    """Opens a fresh copy of a lesson in a window of some size, with its kernel ready and nothing run."""
    folder, url, token = lab

    def open_lesson(number, width, height):
        name = f"copy-{secrets.token_hex(4)}"
        (folder / f"{name}.ipynb").write_bytes(workbook.fresh_copy(workbook.lessons()[number]))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        return page

    return open_lesson
