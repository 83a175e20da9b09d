"""The corpus's driver, on a release of our own in a local folder; and its page against its results."""

import hashlib
import json
import os
import tarfile

import pytest

from tools.corpus import page
from tools.corpus.library import libraries
from tools.corpus.run import chosen, run
from wrapcheck import LabkitError

SOURCE = """
extern "C" __global__ void narrow(float* x) { int row = blockIdx.x, t = threadIdx.x; x[row * 32 + t] = 1; }
extern "C" __global__ void wide(float* x) { long long row = blockIdx.x; x[row * 32 + threadIdx.x] = 1; }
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


def test_the_page_matches_the_results():
    assert page.PAGE.read_text(encoding="utf-8") == page.updated(), "run `python -m tools.corpus --page`"


def test_every_entry_has_a_result_and_every_bug_or_doubt_a_reading():
    every = page.checked()
    assert len(every) == sum(len(library.entries) for library in libraries())
    fitting = {"bug": {"real", "false alarm"}, "inconclusive": {"inconclusive"}}
    assert [
        o.name for o in every if o.reading["label"] not in fitting.get(o.verdict, {"not read", "missed"})
    ] == []
