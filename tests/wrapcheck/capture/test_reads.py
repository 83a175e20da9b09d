"""Every way to read a tensor's values ends a test that `grow` runs, if they were never computed."""

import io
import pickle

import numpy as np
import pytest

from wrapcheck.capture import catching
from wrapcheck.capture.recorder import NotComputed

torch = pytest.importorskip("torch", reason="needs PyTorch: run `make frameworks`")

VALUES = (int, float, complex, str, bytes, list, np.ndarray)
FUNCTIONS = {
    "save": lambda tensor: torch.save(tensor, io.BytesIO()),
    "pickle": pickle.dumps,
    "format": "{}".format,
    "contains": lambda tensor: 0 in tensor,
    "equal": lambda tensor: torch.equal(tensor, tensor),
    "assert_close": lambda tensor: torch.testing.assert_close(tensor, tensor),
    "assert_async": lambda tensor: torch._assert_async(tensor),
    "cholesky": lambda tensor: torch.linalg.cholesky(tensor.reshape(1, 1)),
    "bytes": lambda tensor: tensor.untyped_storage().tolist(),
}


def ends_early(read):
    with catching(None) as recorder:
        recorder.computes = True
        read(torch.empty(1, device="cuda"))
    return isinstance(recorder.stop, NotComputed)


@pytest.mark.every_case
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_that_reads_values_ends_it(name):
    assert ends_early(FUNCTIONS[name])


@pytest.mark.filterwarnings("ignore")
def test_so_does_each_method_that_gives_them_to_python():
    """These are found by trial, so that a method of a later PyTorch is tested too."""

    def gives_values(name):
        tensor, results = torch.zeros(1), []
        for value in (0, 3):
            try:
                result = getattr(tensor.fill_(value), name)()
            except Exception:
                return False
            results.append(repr(result) if isinstance(result, VALUES) else None)
        return results[0] != results[1]

    names = list(filter(gives_values, dir(torch.Tensor)))
    assert {"item", "tolist", "__repr__", "__array__"} <= set(names)
    assert [name for name in names if not ends_early(lambda x, name=name: getattr(x, name)())] == []


@pytest.mark.parametrize("show", [repr, str])
def test_so_does_showing_a_cupy_array(show):
    cupy = pytest.importorskip("cupy")
    assert ends_early(lambda _: show(cupy.empty(3)))
