"""What every op must do on a GPU."""

import numpy as np
import pytest

from labkit import ops

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", ops.names())
def test_fills_and_references_run_on_cupy_arrays(name):
    """One that took only NumPy's would make a true-size check take minutes."""
    import cupy

    op = ops.get(name)
    for given in ({}, *(preset.settings for preset in op.presets)):
        settings = op.parse(given)
        for step in op.steps(op.code("fixed", settings), "fixed", settings):
            for label, tensor in step.tensors.items():
                index = np.linspace(0, tensor.size - 1, 50).astype(np.int64)
                for formula in (tensor.wide, *([step.expect[label].values] if label in step.expect else [])):
                    np.testing.assert_allclose(
                        formula(cupy.asarray(index)).get(), formula(index), 1e-12, 1e-12
                    )
