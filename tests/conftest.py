from collections import Counter

import pytest

from wrapcheck import Unavailable, cache, clang, compile_kernel, nvrtc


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


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if share := item.get_closest_marker("one_in"):
            if cases[item.function] % share.args[0]:
                item.add_marker("slow")
            cases[item.function] += 1
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from wrapcheck import gpu

        if gpu.device() is None:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and CuPy"))
