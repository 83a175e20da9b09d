import zlib
from collections import defaultdict

import pytest

from wrapcheck import Unavailable, cache, clang, compile_kernel, nvrtc

ONE_IN = 8  # of a test's cases run in `make test`; the rest count as slow


@pytest.fixture
def clang_alone(monkeypatch):
    """Hides NVRTC and the shipped PTX: every source is then as a learner's edit is on a Mac."""

    def missing():
        raise Unavailable("NVRTC is hidden")

    monkeypatch.setattr(nvrtc, "fingerprint", missing)
    monkeypatch.setattr(cache, "shipped", lambda key: None)
    compile_kernel.cache_clear()
    yield
    compile_kernel.cache_clear()


@pytest.fixture
def nvrtc_alone(monkeypatch):
    """Hides clang: every source is then checked without its types, as one that includes cub is."""
    if nvrtc.version() is None:
        pytest.skip("needs NVRTC")

    def missing(*_):
        raise Unavailable("clang is hidden")

    monkeypatch.setattr(clang, "_build", missing)
    clang.compiled.cache_clear()
    compile_kernel.cache_clear()
    yield
    clang.compiled.cache_clear()
    compile_kernel.cache_clear()


@pytest.fixture(params=["nvrtc", "clang"])
def either_compiler(request):
    request.getfixturevalue(f"{request.param}_alone")
    return request.param


def sample_cases(items):
    """The sample goes by a hash of each case's name, so it does not shift when cases are added."""
    by_test = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and not any(map(item.get_closest_marker, ("every_case", "gpu", "slow"))):
            by_test[item.function].append(item)
    for cases in by_test.values():
        cases.sort(key=lambda item: zlib.crc32(item.name.encode()))
        for item in cases[-(-len(cases) // ONE_IN) :]:
            item.add_marker("slow")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    sample_cases(items)
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from wrapcheck import gpu

        if gpu.device() is None:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and CuPy"))
