"""Files that must agree with each other, and what the shipped PTX may hold."""

import subprocess
import sys
import zipfile

import pytest
import yaml

from labkit import workbook
from tools import notebooks, ptx
from wrapcheck.frontend import Kernel, compile_kernel, nvrtc

needs_nvrtc = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")
EXTRAS = notebooks.project()["project"]["optional-dependencies"]


def text(name):
    return (notebooks.ROOT / name).read_text(encoding="utf-8")


def test_binder_is_the_root_environment_without_its_pip_section():
    root = yaml.safe_load(text("environment.yml"))
    assert root["dependencies"].pop() == {"pip": [*EXTRAS["gpu"], "-c constraints.txt", "-e ."]}
    assert yaml.safe_load(text("binder/environment.yml")) == root
    assert '-c constraints.txt ".[gpu]"' in text("binder/postBuild")


def test_every_way_to_install_names_the_workbooks_packages():
    assert sorted(need.partition(">")[0] for need in EXTRAS["workbook"]) == sorted(workbook.PACKAGES)
    assert all(f"- {name}" in text("environment.yml") for name in workbook.PACKAGES)


def test_the_readmes_links_are_current():
    links = notebooks.launch_links(notebooks.repository(), "00_start_here.ipynb")
    assert f"{notebooks.LINKS_START}\n{links}{notebooks.LINKS_END}" in text("README.md"), "run `make links`"


def test_the_simulator_and_cli_need_no_extra():
    extras = ["cupy", *workbook.PACKAGES]
    code = f"import sys; sys.modules.update(dict.fromkeys({extras})); from labkit.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "run", "lerp", "--version", "fixed"], capture_output=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", ["/home/someone/lessons", r"C:\Users\someone"])
def test_paths_in_ptx_are_found_as_text_and_as_bytes(path):
    numbers = [str(byte) for byte in b"\1" + path.encode() + b"\0"]
    assert ptx.machine_paths(f'.file 1 "{path}"')
    assert ptx.machine_paths(".b8 " + ",".join(numbers))
    assert ptx.machine_paths("".join(f".b8 {number}\n" for number in numbers))


@needs_nvrtc
def test_compiled_ptx_holds_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path))
    source = "#include <cuda_fp16.h>\n__global__ void no_paths(__half* x) { x[0] = x[1] + x[2]; }"
    assert ptx.machine_paths(compile_kernel(Kernel.from_text(source)).ptx("debug").text) == []


@needs_nvrtc
def test_the_archive_is_reproducible(tmp_path):
    ptx.pack({"a": "one", "b": "two"}, tmp_path / "first.zip")
    ptx.pack({"b": "two", "a": "one"}, tmp_path / "second.zip")
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "second.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "first.zip") as archive:
        assert archive.read("b") == b"two"
        assert archive.getinfo("b").date_time == (1980, 1, 1, 0, 0, 0)
