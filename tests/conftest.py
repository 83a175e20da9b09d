import pytest


def pytest_collection_modifyitems(items):
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from wrapcheck import gpu

        if gpu.device() is None:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and CuPy"))


@pytest.fixture(params=["nvrtc", "clang"])
def each_compiler(request, monkeypatch):
    """The second time, NVRTC and the shipped PTX are hidden."""
    from wrapcheck import Unavailable, compile_kernel, nvrtc

    def missing(*_):
        raise Unavailable("NVRTC is hidden")

    if request.param == "clang":
        monkeypatch.setattr(nvrtc, "compiled", missing)
    elif nvrtc.version() is None:
        pytest.skip("needs NVRTC")
    compile_kernel.cache_clear()
    yield request.param
    compile_kernel.cache_clear()
