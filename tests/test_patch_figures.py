"""The figures in docs/check/patches.md, against the results that the corpus keeps."""

import statistics
from collections import Counter

from tools import ROOT
from tools.corpus.patches import overflows


def test_the_page_states_the_current_results():
    page = (ROOT / "docs/check/patches.md").read_text(encoding="utf-8")
    patched, runs = [], []
    for library, entry, n in (every := overflows([])):
        result, run = (library.read(file).get(entry.name) for file in ("patches.json", "patches_gpu.json"))
        assert all((one["stamp"], one["n"]) == (library.stamp(entry), n) for one in (result, run or result))
        if "lines" in result:
            patched.append(result)
        else:
            assert f"`{entry.name}`" in page
        if run:
            runs.append((run["released"], run["patched"], run["patched_small"]))
    assert f"| {len(patched)} of {len(every)} |" in page
    assert f"a median of {statistics.median(one['seconds'] for one in patched)} s" in page
    assert Counter(runs) == {("fault", "right", "right"): 15, ("wrong", "right", "right"): 1}
    assert "faulted in 15 and gave wrong values in one" in page
