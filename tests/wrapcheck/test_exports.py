import subprocess
import sys

import wrapcheck

CHECK = """
import sys, wrapcheck
ptx = ".version 8.0\\n.target sm_75, debug\\n.address_size 64\\n.visible .entry k() { ret; }"
assert wrapcheck.check_kernel(ptx, wrapcheck.Launch(1, 1, {})).verdict == "clean"
print(*sys.modules)
"""


def test_a_check_loads_neither_the_workbook_nor_the_gpu_code():
    loaded = subprocess.check_output([sys.executable, "-c", CHECK], text=True).split()
    assert not {"labkit", "wrapcheck.gpu", "cupy"} & set(loaded)


def test_every_export_exists():
    assert all(getattr(wrapcheck, name) is not None for name in wrapcheck.__all__)
