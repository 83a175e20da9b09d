import pytest

from wrapcheck import Unavailable, cache, compile_kernel, nvrtc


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


@pytest.fixture(params=["nvrtc", "clang"])
def either_compiler(request):
    if request.param == "clang":
        request.getfixturevalue("clang_alone")
    elif nvrtc.version() is None:
        pytest.skip("needs NVRTC")
    return request.param


def pytest_collection_modifyitems(items):
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from wrapcheck import gpu

        if gpu.device() is None:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and CuPy"))
