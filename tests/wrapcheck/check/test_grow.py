"""A small call is made again at larger sizes: by `labkit.grow`, `labkit grow` and `pytest --labkit-grow`."""

import functools
import json
import math
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import labkit
from labkit import Tensor, cli

triton = pytest.importorskip("triton", reason="needs Triton: run `make frameworks`")
torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("grow_kernels.py")
IMPORTS = "import pytest, torch, triton\nfrom grow_kernels import *\nX = torch.randn(1000, device='cuda')\n"


def place(mark):
    lines = KERNELS.read_text().split("\n")
    return f"{KERNELS.name}:{next(k for k, line in enumerate(lines, 1) if line.endswith(f'# {mark}'))}"


@pytest.fixture(scope="module")
def f():
    return runpy.run_path(str(KERNELS))


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copy(KERNELS, tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("grow_kernels", None)


@pytest.fixture
def script(project, capsys):
    def run(text, *options):
        Path("script.py").write_text(IMPORTS + text)
        status = cli.main(["grow", "script.py", "--json", *options])
        return status, json.loads(capsys.readouterr().out)

    return run


def summary(grown):
    return [(row.result, row.axis, row.shape, row.place) for row in grown.rows]


def results(rows):
    return [(row["status"], row["function"]) for row in rows]


def test_the_first_failing_shape_of_each_axis_is_found_and_sorted_by_memory(f):
    grown = labkit.grow(f["narrow"], torch.randn(7, 4096))
    assert summary(grown) == [
        ("bug", "x.shape[1]", "x[7, 306783379]", place("flat")),
        ("bug", "x.shape[0]", "x[524289, 4096]", place("flat")),
    ]
    assert [row.gpu_bytes for row in grown.rows] == [8 * 7 * 306783379, 8 * 524289 * 4096]
    assert grown.verdict == "bug"


@pytest.mark.parametrize("x", [np.zeros(1000, "float32"), Tensor(1000)])
def test_a_clean_row_says_what_was_proved(f, x):
    grown = labkit.grow(f["wide"], x)
    assert grown.verdict == "clean"
    assert grown.rows[0].why == "Proved at 7 sizes up to x[68719476736]. Those between were not checked."


def test_a_size_check_is_held_to_what_it_lets_by(f):
    (row,) = labkit.grow(f["limited"], Tensor(1000), most=31).rows
    assert row.result == "clean" and "x[2147483648]" in row.why and "ValueError: too large" in row.why
    assert labkit.grow(f["limited"], Tensor(1000), most=32).rows[0].shape == "x[2147483649]"


def test_a_function_that_wants_powers_of_two_gets_them(f):
    (row,) = labkit.grow(f["doubling"], Tensor(1024)).rows
    assert (row.shape, row.tied) == ("x[4294967296]", "Its length was only doubled.")


@pytest.mark.parametrize(
    ("length", "takes"),
    [
        (1024, lambda n: n % 1000 == 24),
        (1001, lambda n: n % 2 == 1),
        (196, lambda n: math.isqrt(n) ** 2 == n),
        (513, lambda n: (n - 1).bit_count() == 1),
    ],
)
@pytest.mark.parametrize("other", [8, 10**5])
def test_lengths_that_are_refused_are_no_limit_if_larger_ones_are_taken(f, length, takes, other):
    def both(x, w):
        assert takes(len(w))
        f["wide"](x)
        f["narrow"](w)

    grown = labkit.grow(both, Tensor(other), Tensor(length))
    assert grown.verdict != "clean" and grown.rows[0].axis == "w.shape[0]"


def test_an_axis_that_takes_only_a_few_lengths_is_left_out(f):
    def heads(x):
        assert x.shape[1] in (64, 96)
        f["wide"](x)

    grown = labkit.grow(heads, Tensor((7, 64)))
    assert grown.verdict == "clean" and "Not grown: x.shape[1]" in grown.rows[0].skipped[0]


@pytest.mark.parametrize(
    ("length", "holds", "verdict"),
    [
        (48, lambda x, out: len(out) == len(x) - 2, "bug"),
        (24, lambda x, out: len(out) == (len(x) - 3) // 2 + 1, "inconclusive"),
        (19, lambda x, out: len(out) <= len(x), "bug"),
    ],
)
def test_a_check_that_relates_two_axes_is_no_limit(f, length, holds, verdict):
    def crop(batch, x, out):
        assert holds(x, out)
        f["wide"](batch)
        f["wide"](x)
        f["narrow"](out)

    assert labkit.grow(crop, Tensor(1000), Tensor(50), Tensor(length)).verdict == verdict


def test_a_tile_that_grows_slowly_leaves_no_axis_out(f):
    def stages(x):
        block = min(triton.next_power_of_2(x.shape[1] // 2**24 + 1), 4096)
        f["flat_kernel"][(triton.cdiv(x.shape[1], 128 * block),)](x, x, x.shape[1], BLOCK=128 * block)

    assert "x[1, 2147483649]" in [row.shape for row in labkit.grow(stages, Tensor((1, 5000))).rows]


def test_a_last_axis_of_one_grows(f):
    def both(x, w):
        f["wide"](x)
        f["narrow"](w)

    assert labkit.grow(both, Tensor(1000), Tensor(1)).rows[0].shape == "w[2147483649]"


def test_a_tensor_that_is_no_argument_is_named(f):
    weight = labkit.stand_in(Tensor(10))

    def own(x):
        f["wide"](x)
        f["flat_kernel"][(1,)](weight, weight, 10, BLOCK=128)

    class Layer:
        def __call__(self, x):
            own(x)

    (row,) = labkit.grow(own, Tensor(1000)).rows
    assert row.result == "clean" and "neither takes nor makes" in row.skipped[0]
    grown = labkit.grow(Layer(), Tensor(1000))
    assert grown.verdict == "inconclusive" and "neither takes nor makes" in grown.rows[0].why


def test_the_arguments_of_a_partial_grow_too(f):
    (row,) = labkit.grow(functools.partial(f["counted"], out=Tensor(1000), n=1000), Tensor(1000)).rows
    assert (row.function, row.tied) == ("counted", "Grown with it: out.shape[0], n.")


def test_a_large_batch_hides_no_overflow_within_one_sample(f):
    grown = labkit.grow(f["samples"], Tensor((64, 10, 128)))
    assert summary(grown) == [
        ("bug", "x.shape[1]", "x[1, 16777217, 128]", place("samples")),
        ("clean", "x.shape[0]", "", ""),
    ]


def test_an_integer_grows_with_its_axis_unless_it_equals_it_by_chance(f):
    (row,) = labkit.grow(f["counted"], Tensor(128), Tensor(128), 128, 128).rows
    assert (row.shape, row.tied) == ("x[2147483649]", "Grown with it: out.shape[0], n.")


def test_an_integer_that_does_not_grow_is_no_reason_to_be_clean(f):
    grown = labkit.grow(f["counted"], Tensor(1024), Tensor(1024), 1000)
    assert grown.verdict == "bug" and "n" in grown.rows[0].tied.split(". ")[0].rstrip(".").split(", ")


def test_an_integer_that_sets_the_size_of_a_new_tensor_grows_by_itself(f):
    def both(x, count):
        f["wide"](x)
        f["narrow"](x.new_empty(count, 128))

    grown = labkit.grow(both, Tensor(1000), 3)
    assert summary(grown)[0] == ("bug", "count", "count = 16777217", place("flat"))


def test_a_float_that_sets_the_size_of_a_new_tensor_is_not_clean(f):
    def both(x, seconds, eps):
        f["wide"](x * eps)
        f["narrow"](x.new_empty(int(seconds * 100)))

    grown = labkit.grow(both, Tensor(1000), 2.5, eps=0.1)
    assert [row.result for row in grown.rows] == ["inconclusive", "clean"]
    assert "the float argument 2.5" in grown.rows[0].why


def test_axes_that_are_equal_by_chance_grow_apart(f):
    (row,) = labkit.grow(f["rows"], Tensor((64, 64)), Tensor(64)).rows
    assert (row.shape, row.place, row.tied) == ("x[33554433, 64]", place("rows"), "")
    assert row.skipped == [
        "Not grown: x.shape[1], weight.shape[0]. The kernel's tile or block grows with it."
    ]


def test_a_batch_of_one_grows(f):
    assert labkit.grow(f["rows"], Tensor((1, 64)), Tensor(64)).rows[0].shape == "x[33554433, 64]"


def test_a_view_keeps_its_gaps(f):
    grown = labkit.grow(f["rows"], torch.randn(5, 256)[:, :64], Tensor(64))
    assert grown.rows[0].shape == "x[8388609, 64]"


def test_lengths_in_proportion_stay_so(f):
    (row,) = labkit.grow(f["blocks"], Tensor(640), Tensor(10)).rows
    assert (row.smallest, row.place) == (
        {"x.shape[0]": 2**31 + 64, "scales.shape[0]": 2**25 + 1},
        place("blocks"),
    )


@pytest.mark.parametrize(("length", "block"), [(160, None), (130, 128), (100, 128)])
def test_a_count_of_blocks_is_rounded_up(f, length, block):
    scales = Tensor(math.ceil(length / (block or 64)))
    (row,) = labkit.grow(f["ragged"], Tensor(length), scales, block).rows
    assert row.smallest == {"x.shape[0]": 2**31 + 1, "scales.shape[0]": 2**31 // (block or 64) + 1}


def test_a_grid_that_stops_growing_is_not_clean(f):
    grown = labkit.grow(f["clamped"], Tensor(1000))
    assert grown.verdict == "inconclusive" and "no thread reaches the end of" in grown.rows[0].why


def test_every_configuration_of_an_autotuner_counts(f):
    (row,) = labkit.grow(f["either"], Tensor(640)).rows
    assert (row.result, row.place) == ("bug", place("either"))


def test_a_table_is_scaled_with_the_axis_that_it_indexes(f):
    grown = labkit.grow(f["take"], Tensor((100, 128)), Tensor(12, "int32", range=(0, 99)))
    assert summary(grown) == [
        ("bug", "table.shape[0]", "table[16777217, 128]", place("take")),
        ("clean", "ids.shape[0]", "", ""),
    ]
    listed = labkit.grow(f["take"], Tensor((100, 128)), torch.tensor([7, 90, 3], dtype=torch.int32))
    assert listed.rows[0].place == place("take") and "the values of ids" in listed.rows[0].tied


@pytest.mark.parametrize(
    "ids",
    [
        Tensor(12, "int32", range=(0, 9)),
        Tensor(4, "int32", [5, 1, 7, 3]),
        Tensor(8, "int32", "arange"),
        Tensor(1, "int32", 2),
    ],
)
def test_a_test_that_looks_up_only_the_first_rows_hides_nothing(f, ids):
    assert labkit.grow(f["take"], Tensor((1000, 128)), ids).rows[0].shape == "table[16777217, 128]"


def test_a_table_grows_with_an_integer_that_sets_what_it_indexes(f):
    def scatter(ids, rows):
        f["take"](ids.new_empty(rows, 128), ids)

    assert labkit.grow(scatter, Tensor(12, "int32", range=(0, 9)), 1000).rows[0].shape == "rows = 16777217"


@pytest.mark.parametrize(("position", "verdict"), [(5, "bug"), (2, "inconclusive")])
def test_a_position_near_the_start_hides_nothing(f, position, verdict):
    def write(cache, position):
        assert cache.shape[1] == 128
        f["one_row_kernel"][(1,)](cache, position)

    assert labkit.grow(write, Tensor((1024, 128)), position).verdict == verdict


def test_an_import_within_a_call_is_no_setting(project):
    Path("script.py").write_text(IMPORTS + "def own(x):\n    return (wide(x) * 2).mean()\nown(X)")
    assert subprocess.run([sys.executable, "-m", "labkit", "grow", "script.py"]).returncode == 0


@pytest.mark.parametrize("ids", [Tensor(12, "int32"), Tensor(12, "int32", 0)])
def test_a_table_that_cannot_be_scaled_is_inconclusive(f, ids):
    assert labkit.grow(f["take"], Tensor((100, 128)), ids).verdict == "inconclusive"


def test_no_values_are_made_up_for_a_sorted_table(f):
    grown = labkit.grow(f["take"], Tensor((100, 128)), torch.tensor([0, 7, 8, 99]))
    assert grown.verdict == "inconclusive" and "`ids` is a sorted table" in grown.rows[0].why


def test_a_hidden_tensor_that_is_too_short_is_no_bug(f):
    scales = labkit.stand_in(Tensor(10))
    grown = labkit.grow(lambda x: f["blocks"](x, scales), Tensor(640))
    assert grown.verdict == "inconclusive" and "a fault with no overflow" in grown.rows[0].why


def test_a_call_that_fails_as_it_is_is_a_bug(f):
    (row,) = labkit.grow(f["blocks"], Tensor(640), Tensor(9)).rows
    assert (row.result, row.shape, row.findings[0]["kind"]) == ("bug", "x[640]", "out_of_bounds")


def test_bad_input_is_named(f):
    with pytest.raises(labkit.LabkitError, match="not a JITFunction"):
        labkit.grow(f["flat_kernel"], Tensor(8))
    with pytest.raises(labkit.LabkitError, match="no argument of narrow is a tensor"):
        labkit.grow(f["narrow"], 8)
    with pytest.raises(labkit.LabkitError, match="limited raised ValueError: too large"):
        labkit.grow(f["limited"], Tensor(8), 1)
    with pytest.raises(labkit.LabkitError, match="launches no"):
        labkit.grow(lambda x: x + 1, Tensor(8))


def test_the_users_text_stays_text(f):
    def refuses(x):
        if len(x) > 2000:
            raise ValueError("<b>\x1b[2J")
        f["wide"](x)

    grown = labkit.grow(refuses, Tensor(1000))
    assert "&lt;b&gt;" in grown._repr_html_() and "<b>" in str(grown) and "\x1b" not in str(grown)


def test_a_saved_row_gives_the_same_finding(script, capsys):
    text = (
        "def own(x, options):\n    counted(x, x, len(x), **options)\n"
        "own(X, {'mode': 'copy', 'dtype': torch.float16})\n"
        "y = Backwards.apply(X.requires_grad_())\ny.sum().backward()\nprint(y.sum().item())\n"
    )
    status, rows = script(text, "--save", "checks", "--sarif", "log.sarif")
    assert (status, results(rows)[:2]) == (1, [("bug", "own"), ("bug", "Backwards.apply")])
    assert "Backwards.backward" not in str(rows) and "flat_kernel" not in [row["function"] for row in rows]
    assert cli.main(["ci", "checks", "--json"]) == 1
    again = json.loads(capsys.readouterr().out)
    assert [one["findings"][0]["message"] for one in again[::-1]] == [
        row["findings"][0]["message"] for row in rows[:2]
    ]
    result = json.loads(Path("log.sarif").read_text())["runs"][0]["results"][0]
    where = result["locations"][0]["physicalLocation"]
    assert f"{where['artifactLocation']['uri']}:{where['region']['startLine']}" == place("flat")
    assert " = 2,147,483,649. It takes 8.0 GiB" in result["message"]["text"]


@pytest.mark.parametrize("result", ["types.SimpleNamespace(y=y)", "2 * x, types.SimpleNamespace(y=y)"])
def test_a_backward_pass_is_checked_however_its_result_leaves_the_call(script, result):
    text = (
        f"import types\ndef own(x):\n    y = Backwards.apply(x)\n    return {result}\nown(X.requires_grad_())"
    )
    status, rows = script(text)
    assert (status, rows[0]["place"]) == (1, place("flat"))


def test_the_outermost_call_is_grown_once(script, capsys):
    Path("script.py").write_text(IMPORTS + "for _ in range(3):\n    limited(X, 31)\n")
    assert cli.main(["grow", "script.py"]) == 0
    assert capsys.readouterr().err == "growing limited\n"


def test_a_helper_that_reads_values_and_a_module_give_way_to_the_call_within(script):
    text = (
        "class Layer(torch.nn.Module):\n    def forward(self, x):\n        return wide(x)\n"
        "def compare(x):\n    assert torch.allclose(narrow(x), x)\n"
        "Layer()(X)\ncompare(X)\n"
    )
    assert results(script(text)[1])[0] == ("bug", "narrow")


def test_set_up_values_are_computed(script):
    text = (
        "ids = torch.randint(1, 9, (12,), device='cuda').cumsum(0).flip(0).int()\n"
        "take(torch.randn(ids.max().item() + 1, 128, device='cuda'), ids)\n"
    )
    status, rows = script(text)
    assert (status, rows[0]["place"]) == (1, place("take"))


def test_what_a_kernel_wrote_is_never_computed(script):
    text = "out = torch.zeros_like(X)\ncounted(X, out, 1000)\nassert out.sum().item() != 0\n"
    assert "error" not in dict(results(script(text)[1]))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("wide_kernel[(1,)](X, X, 8, BLOCK=128)", "outside any function"),
        ("print(wide(X).sum().item())\nnarrow(X)", "ended before it launched"),
        ("seen = []\ndef once(x):\n    seen or wide(x)\n    seen.append(1)\nonce(X)", "other launches"),
        ("def fixed(x):\n    assert len(x) == 1000\n    wide(x)\nfixed(X)", "raises AssertionError"),
        (
            "import collections\nshort = collections.deque()\n"
            "def some(x):\n    wide_kernel[(len(x),)](x, x, len(x) - len(short), BLOCK=128)\n"
            "some(X)\nshort.append(1)",
            "other launches",
        ),
        ("import subprocess, sys\nwide(X)\nsubprocess.run([sys.executable, '-V'])", "starts a process"),
        ("import threading\nthreading.Thread().start()\nwide(X)", "starts a thread"),
        ("import multiprocessing\nwide(X)\nwith multiprocessing.Pool(1):\n    pass", "starts a process"),
        ("def read(x):\n    if len(x) < 2**20 or x[0].item():\n        wide(x)\nread(X)", "not described"),
        ("def typo(x):\n    len(x) > 10000 and undefined\n    narrow(x)\ntypo(X)", "no size check"),
        (
            "class Picky(Backwards):\n    @staticmethod\n    def backward(_, dy):\n        assert not _\n"
            "Picky.apply(X.requires_grad_())",
            "backward pass was not checked",
        ),
        ("wide(X)\nwith torch.autocast('cuda'):\n    wide(X)", "autocast"),
        (
            "def late(x):\n    if len(x) > 2**31:\n        x.sum().item()\n    wide(x)\nlate(X)",
            "reads a tensor",
        ),
    ],
)
def test_what_was_not_checked_is_not_clean(script, text, why):
    status, rows = script(text)
    assert status == 3 and why in rows[0]["why"]


SETTINGS = """
import collections, dataclasses, os
ordered, seen = collections.OrderedDict(), set()
class Config:
    safe = False
def option(name):
    return options.get(name)
def variable(safe):
    def put(value):
        nonlocal safe
        safe = value
    return (lambda: safe), put
slots = dataclasses.make_dataclass("Slots", ["safe"], slots=True, namespace={"__module__": __name__})(False)
SAFE, config, options, flags, (get, put) = False, Config(), {}, [False], variable(False)
"""


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ("SAFE", "SAFE = {}"),
        ("Config.safe", "Config.safe = {}"),
        ("config.safe", "config.safe = {}"),
        ("slots.safe", "slots.safe = {}"),
        ("flags[0]", "flags[0] = {}"),
        ("option('safe')", "options['safe'] = {}"),
        ("ordered.get('safe')", "ordered['safe'] = {}"),
        ("True in seen", "seen.clear(); seen.add({})"),
        ("get()", "put({})"),
        ("os.getenv('SAFE') == 'True'", "os.environ['SAFE'] = '{}'"),
    ],
)
@pytest.mark.parametrize("steps", [("own(X)", True), (True, "own(X)", False, "own(X)", True)])
def test_a_call_is_grown_with_the_settings_that_it_had(script, monkeypatch, setting, change, steps):
    monkeypatch.setenv("SAFE", "")
    text = f"{SETTINGS}def own(x):\n    (wide if len(x) > 2**30 and {setting} else narrow)(x)\n"
    lines = (step if isinstance(step, str) else change.format(step) for step in steps)
    assert script(text + "\n".join(lines))[0] == 1


def test_so_is_a_local_function(script):
    text = (
        "def main(safe=False):\n    def own(x):\n        (wide if len(x) > 2**30 and safe else narrow)(x)\n"
        "    own(X)\n    safe = True\nmain()"
    )
    assert script(text)[0] == 1


def test_a_counter_is_no_setting_and_keeps_its_count(project, capsys):
    text = "calls = []\ndef own(x):\n    calls.append(1)\n    wide(x)\n"
    Path("script.py").write_text(
        IMPORTS + text + "own(X)\nown(X)\nimport grow_kernels\ngrow_kernels.calls = calls"
    )
    assert cli.main(["grow", "script.py"]) == 0
    assert (capsys.readouterr().err, sys.modules["grow_kernels"].calls) == ("growing own\n", [1, 1])


def test_a_script_that_raises_or_launches_nothing_is_not_clean(script):
    status, rows = script("wide(X)\nraise KeyError('oh')")
    assert (status, results(rows)) == (2, [("error", "script.py"), ("proved", "wide")])
    assert script("") == (3, [])
    assert cli.main(["grow", "missing.py"]) == 2


def test_a_fault_of_labkits_own_is_an_error_of_that_call(script, monkeypatch):
    monkeypatch.setattr("wrapcheck.check.grow.grower.Grower.rows", lambda _: 1 / 0)
    status, rows = script("wide(X)\nnarrow(X)")
    assert (status, results(rows)) == (2, [("error", "narrow"), ("error", "wide")])


def test_running_out_of_time_is_inconclusive(script):
    status, rows = script("wide(X)", "--timeout", "1e-9")
    assert status == 3 and "ran out of time" in rows[0]["why"]


def test_a_cupy_script_is_grown(project, capsys):
    pytest.importorskip("cupy")
    Path("script.py").write_text(
        "import cupy\n"
        "kernel = cupy.RawKernel('''extern \"C\" __global__ void fill(float* x, long long n) {\n"
        "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        "    if (i < n) x[i] = 1; }''', 'fill')\n"
        "def fill(x):\n    kernel(((x.size + 255) // 256,), (256,), (x, x.size))\n"
        "fill(cupy.zeros(1000, 'float32'))\n"
    )
    assert cli.main(["grow", "script.py", "--save", "."]) == 1
    assert "x[2147483649]" in capsys.readouterr().out
    assert cli.main(["check", "grown_fill_x_shape_0.py", "--launch", "grown_fill_x_shape_0.json"]) == 1


SUITE = """
import unittest

@pytest.fixture(scope="module")
def x():
    return torch.randn(1000, device="cuda")

@pytest.mark.parametrize("again", range(2))
def test_values(x, again):
    torch.testing.assert_close(narrow(x), x)

def test_shape(x):
    assert wide(x).shape == (1000,)

def test_catches(x):
    try:
        wide(x).sum().item()
    except BaseException:
        pass

@pytest.mark.xfail(strict=True)
def test_expected(x):
    assert not wide(x).any()

def test_text(x):
    assert "9." not in str(wide(x))

def test_on_the_device(x):
    torch._assert_async(wide(x).any())

def test_wrong_shape(x):
    assert wide(x).shape == (9,)

def test_saved(x, tmp_path):
    torch.save(wide(x), tmp_path / "saved.pt")

class Old(unittest.TestCase):
    def test_parts(self):
        for k in range(2):
            with self.subTest(k=k):
                self.assertTrue(wide(X).any())

    def test_old(self):
        self.assertTrue(wide(X).any())
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_grows_an_unchanged_suite(project, workers):
    pytest.importorskip("xdist")
    Path("conftest.py").write_text("import torch\nassert torch.cuda.is_available() and torch.version.cuda\n")
    Path("test_it.py").write_text(IMPORTS + SUITE)
    options = ["--labkit-grow", "--labkit-sarif=log.sarif", "--labkit-save=checks", "-n", workers]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], capture_output=True, text=True)
    assert done.returncode == 1 and re.search(r"= 1 failed, 1 passed, \d+ skipped in", done.stdout), (
        done.stdout
    )
    assert "1 bug, 1 clean, 0 inconclusive, 0 error" in done.stdout and "9 tests ended early" in done.stdout
    assert place("flat") in done.stdout and Path("log.sarif").is_file()
    assert sorted(path.stem for path in Path("checks").glob("*.json")) == [
        "grown_narrow_x_shape_0",
        "grown_wide_x_shape_0",
    ]
