"""The 27 files of one pull request, which widened `int` sizes all over a folder of kernels."""

from labkit.ops.sweep import framing, host
from labkit.ops.sweep.audit import AUDIT
from labkit.ops.sweep.compare import AccuracyCheck, IsClose
from labkit.ops.sweep.divide import ElementwiseGrad
from labkit.ops.sweep.kldiv import KldivLoss, KldivLossGrad
from labkit.ops.sweep.slices import Renorm, Unstack

OPS = (
    *(op() for op in (ElementwiseGrad, AccuracyCheck, IsClose, Renorm, Unstack, KldivLoss, KldivLossGrad)),
    *framing.OPS,
    *host.OPS,
    AUDIT,
)
