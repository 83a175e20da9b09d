"""Imitates Colab's kernel: its versions, its CUDA wheels, and a module named google.colab."""

import json
import os
import shutil
from pathlib import Path

import pytest

from labkit import workbook

KERNEL = ["numpy==2.1.*", "ipywidgets==7.7.1", "ipython==7.34.0", "ipykernel==6.17.1", "matplotlib==3.10.0"]
CUDA_12 = ["nvidia-cuda-nvrtc-cu12==12.8.*", "nvidia-cuda-runtime-cu12==12.8.*"]
CUDA_13 = ["cuda-bindings==13.0.3", "nvidia-cuda-nvrtc==13.0.88", "nvidia-cuda-runtime==13.0.96"]


@pytest.mark.parametrize(
    ("runtime", "release"),
    [([], "13"), (["cupy-cuda12x", *CUDA_12], "12"), (["cupy-cuda13x", *CUDA_13, *CUDA_12], "13")],
    ids=["cpu", "cuda12", "cuda13"],
)
def test_the_setup_cell_installs_a_wheel(runtime, release, wheel, micromamba, verdicts_hold, run, tmp_path):
    programs = micromamba("create", "--channel", "conda-forge", "python=3.13", "pip")
    run(programs / "pip", "install", "nbclient", *KERNEL, *runtime, cwd=tmp_path)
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
    assert not any(name.startswith("cupy") for name in added)
    assert verdicts_hold(programs / "python").startswith(release)
    if release == "12":
        assert all(name.endswith("-cu12") for name in added if name.startswith("nvidia"))
        for lesson in workbook.lessons():
            execute(lesson.name)
