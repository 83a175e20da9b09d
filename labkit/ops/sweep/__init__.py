"""The 27 files of one pull request, which widened `int` sizes all over a folder of kernels."""

from labkit.ops.sweep import framing, host
from labkit.ops.sweep.audit import AUDIT
from labkit.ops.sweep.compare import ACCURACY_CHECK, ISCLOSE
from labkit.ops.sweep.divide import ELEMENTWISE_GRAD
from labkit.ops.sweep.kldiv import KLDIV_LOSS, KLDIV_LOSS_GRAD
from labkit.ops.sweep.slices import RENORM, UNSTACK

OPS = (
    *(ELEMENTWISE_GRAD, ACCURACY_CHECK, ISCLOSE, RENORM, UNSTACK, KLDIV_LOSS, KLDIV_LOSS_GRAD),
    *framing.OPS,
    *host.OPS,
    AUDIT,
)
