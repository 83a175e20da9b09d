"""The corpus's driver, on a release of our own in a local folder; and its page against its results."""

import hashlib
import json
import os
import tarfile
from dataclasses import replace

import pytest

from tools.corpus import page
from tools.corpus.library import libraries
from tools.corpus.run import chosen, run
from wrapcheck import LabkitError, Tensor

SOURCE = """
extern "C" __global__ void narrow(float* x) { int row = blockIdx.x, t = threadIdx.x; x[row * 32 + t] = 1; }
extern "C" __global__ void wide(float* x) { long long row = blockIdx.x; x[row * 32 + threadIdx.x] = 1; }
extern "C" __global__ void gather(float* x, const int* ids) { x[ids[blockIdx.x] * 32LL + threadIdx.x] = 1; }
"""


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """The folder of a library that pip can find with no network."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    for name, value in (settings | {"LABKIT_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    source, folder = tmp_path / "source", tmp_path / "corpus" / "rows"
    source.mkdir()
    folder.mkdir(parents=True)
    (source / "rows.cu").write_text(SOURCE)
    (source / "setup.py").write_text("raise SystemExit('the build backend was run')")
    with tarfile.open(tmp_path / "rows-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(source, "rows-1.0")
    digest = hashlib.sha256((tmp_path / "rows-1.0.tar.gz").read_bytes()).hexdigest()
    text = f'package = "rows"\nversion = "1.0"\nfile = "rows-1.0.tar.gz"\nsha256 = "{digest}"\n'
    for kernel in ("absent", "narrow", "wide"):
        text += f'[entries.{kernel}]\nfile = "rows.cu"\nelements = 32\n'
        args = [{"name": "x", "shape": ["n", 32], "dtype": "float32"}]
        launch = {"kernel": kernel, "sizes": {"n": 1}, "grid": "n", "block": 32, "args": args}
        (folder / f"{kernel}.json").write_text(json.dumps(launch))
    (folder / "library.toml").write_text(text)
    return folder


def test_a_download_with_another_hash_is_refused(rows, tmp_path):
    with open(tmp_path / "rows-1.0.tar.gz", "ab") as sdist:
        sdist.write(b"\0")
    (library,) = libraries(rows.parent)
    with pytest.raises(LabkitError, match=f"has the SHA-256 .* but {library.release.sha256} is pinned"):
        next(run(library, chosen(library, [])))
    assert not (tmp_path / "cache").exists() and library.read("results.json") == {}


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_a_bad_entry_stops_nothing(rows):
    (library,) = libraries(rows.parent)
    interrupted = run(library, chosen(library, []))
    assert [next(interrupted)[0].name for _ in range(2)] == ["absent", "narrow"]
    interrupted.close()
    assert [entry.name for entry, _ in run(library, chosen(library, []))] == ["wide"]
    assert list(run(library, chosen(library, []))) == []

    results = library.read("results.json")
    assert {name: [one["verdict"] for one in result["runs"]] for name, result in results.items()} == {
        "absent": ["inconclusive"] * 3,
        "narrow": ["proved", "bug"],
        "wide": ["proved"] * 3,
    }
    assert [one["n"] for one in results["wide"]["runs"]] == [3, 2**26 + 1, 2**27 + 1]
    assert (results["narrow"]["finding"]["line"], results["narrow"]["first_failing"]) == (2, 2**26 + 1)
    assert [result["kernels"] for result in results.values()] == [[], ["narrow"], ["wide"]]


@pytest.mark.slow
def test_a_table_that_is_not_described_leaves_an_entry_inconclusive(rows):
    args = [{"name": "x", "shape": ["n", 32], "dtype": "float32"}]
    table = {"name": "ids", "shape": [4], "dtype": "int32"}
    with open(rows / "library.toml", "a") as settings:
        settings.write('[entries.gather]\nfile = "rows.cu"\nelements = 32\n')
    for described, verdict in [({}, "inconclusive"), ({"range": [0, "n - 1"]}, "proved")]:
        launch = {"kernel": "gather", "sizes": {"n": 1}, "grid": 4, "block": 32}
        (rows / "gather.json").write_text(json.dumps(launch | {"args": [*args, table | described]}))
        (library,) = libraries(rows.parent)
        ((_, result),) = run(library, chosen(library, ["rows/gather"]))
        assert [one["verdict"] for one in result["runs"]] == [verdict] * 3


def test_the_page_matches_the_results():
    for path in page.PAGES:
        assert path.read_text(encoding="utf-8") == page.updated(path), "run `python -m tools.corpus --page`"


def test_every_entry_has_a_result_and_a_reading_unless_it_is_proved():
    every = page.checked()
    assert len(every) == sum(len(library.entries) for library in libraries())
    fitting = {"bug": {"real", "false alarm"}, "inconclusive": {"inconclusive"}}
    assert [
        o.name for o in every if o.reading["label"] not in fitting.get(o.verdict, {"not read", "missed"})
    ] == []


def test_no_run_on_a_gpu_contradicts_a_verdict():
    held = [one for one in page.checked() if one.seen and one.verdict != "inconclusive"]
    assert [one.name for one in held if not one.agrees] == []
    bugs = [one for one in held if one.compared and one.verdict == "bug"]
    assert len(bugs) >= 12 and len({one.package for one in bugs}) >= 3
    assert sum(one.compared and one.verdict != "bug" for one in held) >= 12


def held_to(name, outcomes, **changed):
    one = next(one for one in page.checked() if one.name == f"`{name}`")
    sizes = one.entry.telling_sizes(one.result)
    runs = [{"n": n, "outcome": outcome} for n, outcome in zip(sizes, outcomes.split(), strict=True)]
    return replace(one, gpu={"runs": runs, "stamp": one.library.stamp(one.entry)} | changed)


@pytest.mark.parametrize(
    ("name", "outcomes", "agrees"),
    [
        ("liger/group_norm", "right right fault", True),
        ("liger/group_norm", "right right wrong", True),
        ("liger/group_norm", "ran ran ran", False),
        ("liger/group_norm", "right fault error", False),
        ("liger/group_norm", "wrong wrong wrong", False),
        ("liger/group_norm", "right right error", False),
        ("liger/group_norm", "right right refused", False),
        ("fla/attention", "ran ran refused", True),
        ("fla/attention", "ran ran fault", False),
        ("liger/swiglu", "right right right", True),
        ("liger/swiglu", "right right wrong", False),
        ("liger/swiglu", "right error right", False),
    ],
)
def test_a_gpu_confirms_only_what_was_predicted(name, outcomes, agrees):
    one = held_to(name, outcomes)
    assert one.agrees == agrees
    assert ("Not confirmed" in page.findings([one])) == (one.verdict == "bug" and not agrees)


def test_a_run_of_another_release_or_size_confirms_nothing():
    assert not held_to("liger/group_norm", "right right fault", stamp="another").seen
    one = held_to("liger/group_norm", "right right fault")
    assert not replace(one, result=one.result | {"first_failing": 8192}).seen


def test_one_wrong_value_in_any_row_is_found(monkeypatch):
    torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")
    gpu = pytest.importorskip("tools.corpus.gpu", reason="needs Triton: run `make frameworks`")
    monkeypatch.setattr(gpu, "DEVICE", "cpu")
    monkeypatch.setattr(gpu, "CHUNK", 16)
    made = [Tensor((9, 4), "bfloat16", "pattern"), Tensor((), "float32", 2)]
    right = 2 * gpu.rows(made[0])
    assert gpu.first_wrong(right, torch.mul, made, 9) is None
    for row, value in [(0, 9.0), (5, -9.0), (8, float("nan"))]:
        result = right.clone()
        result[row, 3] = value
        assert gpu.first_wrong(result, torch.mul, made, 9) == row
    assert gpu.first_wrong(torch.zeros(40), lambda rows, n: (rows == n - 1).float(), [], 40) == 39
    assert gpu.first_wrong(right[[0, 0]], lambda x, k: k * x[[0, -1]], made, 9) == 1
