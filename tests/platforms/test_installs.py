import json
import shutil
import sys
import zipfile

import pytest

from labkit import workbook

NAMES = [path.name for path in workbook.lessons()]


@pytest.fixture
def venv(run, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    return tmp_path / "env" / "bin"


def assert_opens_on_the_first_lesson(server):
    assert server.get("/").url.endswith(f"/lab/tree/{NAMES[0]}")
    for name in NAMES:
        cells = server.get(f"/api/contents/{name}").json()["content"]["cells"]
        assert not any(cell.get("outputs") for cell in cells)


def test_make_lab_in_a_fresh_clone(clone, serve, run):
    assert_opens_on_the_first_lesson(serve("make", "lab", f"PYTHON={sys.executable}", cwd=clone))
    assert run("git", "status", "--short", cwd=clone) == ""


def test_the_root_environment(clone, micromamba, run):
    python = micromamba("create", "--file", "environment.yml", cwd=clone) / "python"
    run(python, "-c", "import cupy", cwd=clone)
    run(python, "-m", "pytest", "--nbval", "--nbval-current-env", "notebooks/01_lerp.ipynb", cwd=clone)


def test_the_wheel_holds_every_file(wheel, repository, run):
    tracked = run("git", "ls-files", "labkit", "wrapcheck", "notebooks", cwd=repository).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"labkit/{name}" if name.startswith("notebooks/") else name for name in tracked}
    assert "labkit/shipped.zip" in packed


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_labkit_lab_outside_the_checkout(origin, wheel, repository, venv, serve, run, tmp_path):
    source = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    run(venv / "pip", "install", source, cwd=tmp_path)
    advice = run(venv / "labkit", "lab", "lessons", cwd=tmp_path, status=2).strip().splitlines()[-1].split()
    run(venv / advice[0], *advice[1:], cwd=tmp_path)
    assert_opens_on_the_first_lesson(serve(venv / "labkit", "lab", "lessons", cwd=tmp_path))
    run(venv / "jupyter", "execute", "01_lerp.ipynb", cwd=tmp_path / "lessons")


def test_a_plain_install_with_the_latest_nvrtc(clone, venv, verdicts_hold, run, tmp_path):
    run(venv / "pip", "install", ".", cwd=clone)
    shutil.rmtree(clone)
    assert (
        json.loads(run(venv / "labkit", "run", "lerp", "--json", cwd=tmp_path, status=1))["verdict"] == "bug"
    )
    assert "kernels run here" in run(venv / "labkit", "doctor", cwd=tmp_path)
    print("NVRTC", verdicts_hold(venv / "python"))
