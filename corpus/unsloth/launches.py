import os

from packaging.version import Version

from tools.corpus.launching import both_ways, floats, hollow, indices, load, tensor

os.environ["UNSLOTH_TRITON_FAST_LAUNCH"] = "0"  # or it would call the compiled kernel, past Triton's launcher
# Importing unsloth patches transformers. Only the files of its kernels are run.
hollow(
    r"unsloth(\.kernels|\.device_type|\.bnb_availability)?|(unsloth_zoo|transformers|bitsandbytes)(\..*)?",
    Version=Version,
    __version__="0.50.2",
    DEVICE_TYPE="cuda",
    DEVICE_TYPE_TORCH="cuda",
    DEVICE_COUNT=0,  # or it would ask PyTorch's CUDA build for each device's stream
    is_hip=lambda: False,
    native_kernels_ready=lambda *_: False,
)
load("unsloth.kernels.triton_launch")


def _op(name):
    return load(f"unsloth.kernels.{name}")


def swiglu(n, width=1024):
    return _op("swiglu").swiglu_fg_kernel(tensor(n, 1, width), tensor(n, 1, width))


def swiglu_backward(n, width=1024):
    _op("swiglu").swiglu_DWf_DW_dfg_kernel(tensor(n, width), tensor(n, width), tensor(n, width))


def geglu(n, width=1024):
    return _op("geglu").geglu_exact_forward_kernel(tensor(n, 1, width), tensor(n, 1, width))


def geglu_backward(n, width=1024):
    _op("geglu").geglu_exact_backward_kernel(tensor(n, width), tensor(n, width), tensor(n, width))


def geglu_tanh(n, width=1024):
    return _op("geglu").geglu_approx_forward_kernel(tensor(n, 1, width), tensor(n, 1, width))


def geglu_tanh_backward(n, width=1024):
    _op("geglu").geglu_approx_backward_kernel(tensor(n, width), tensor(n, width), tensor(n, width))


def layer_norm(n, width=1024):
    both_ways(_op("layernorm").Fast_Layernorm, tensor(n, width), tensor(width), tensor(width), 1e-6)


def rms_norm(n, width=1024):
    both_ways(_op("rms_layernorm").Fast_RMS_Layernorm, tensor(n, width), tensor(width), 1e-6)


def rope(n, length=512, heads=8, width=64):
    q, cos, sin = tensor(n, length, heads, width), tensor(length, width), tensor(length, width)
    _op("rope_embedding").Fast_RoPE_Embedding.apply(q, cos, sin)


def cross_entropy(n, vocabulary=4096):
    function = _op("cross_entropy_loss").Fast_CrossEntropyLoss
    both_ways(function, tensor(n, vocabulary), indices(n, below=vocabulary))


def cross_entropy_chunked(n, vocabulary=131072):
    _op("cross_entropy_loss").Fast_CrossEntropyLoss.apply(tensor(n, vocabulary), indices(n, below=vocabulary))


def dequantize_blocks(n, block=128, width=8192):
    _op("fp8").weight_dequant_block(tensor(n * block, width), floats(n, width // block))
