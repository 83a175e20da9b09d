"""Imitates Colab's kernel: its versions, its CUDA 12 wheels, and a module named google.colab."""

import json
import os
import shutil
from pathlib import Path

import pytest

from labkit import workbook

CPU_RUNTIME = ["numpy==2.1.*", "ipywidgets==7.7.1", "ipython==7.34.0", "ipykernel==6.17.1", "matplotlib"]
GPU_RUNTIME = [
    *CPU_RUNTIME,
    "cupy-cuda12x",
    "nvidia-cuda-nvrtc-cu12==12.8.*",
    "nvidia-cuda-runtime-cu12==12.8.*",
]


@pytest.mark.parametrize("runtime", [CPU_RUNTIME, GPU_RUNTIME], ids=["cpu", "cuda12"])
def test_the_setup_cell_installs_an_uploaded_wheel(runtime, wheel, micromamba, verdicts_hold, run, tmp_path):
    programs = micromamba("create", "--channel", "conda-forge", "python=3.13", "pip")
    run(programs / "pip", "install", "nbclient", *runtime, cwd=tmp_path)
    startup = Path(os.environ["IPYTHONDIR"], "profile_default", "startup", "colab.py")
    startup.parent.mkdir(parents=True)
    startup.write_text("import sys; sys.modules['google.colab'] = type(sys)('colab')", encoding="utf-8")
    content = shutil.copytree(workbook.source_folder(), tmp_path / "content")

    def execute(name, status=0):
        return run(programs / "jupyter-execute", name, cwd=content, status=status)

    def installed():
        listed = run(programs / "pip", "list", "--format=json", "--disable-pip-version-check", cwd=tmp_path)
        return {(package["name"], package["version"]) for package in json.loads(listed)}

    before = installed()
    assert "Upload the labkit wheel" in execute("01_lerp.ipynb", status=1)
    shutil.copy(wheel, content)
    execute("01_lerp.ipynb")
    assert before <= installed(), "the set-up cell replaced one of Colab's packages"
    added = [name for name, _ in installed() - before]
    assert [
        name for name in added if name.startswith(("cupy", "nvidia")) and not name.endswith("-cu12")
    ] == []
    assert verdicts_hold(programs / "python").startswith("12.")
    if runtime is GPU_RUNTIME:
        for lesson in workbook.lessons():
            execute(lesson.name)
