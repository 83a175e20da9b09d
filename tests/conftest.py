import pytest


def pytest_collection_modifyitems(items):
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from wrapcheck import gpu

        if gpu.device() is None:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and CuPy"))
