from tools.corpus.launching import both_ways, floats, indices, load, tensor


def _op(name):
    return load(f"liger_kernel.ops.{name}")


def swiglu(n, width=1024):
    return _op("swiglu").swiglu_forward(tensor(n, width), tensor(n, width))[2]


def swiglu_backward(n, width=1024):
    return _op("swiglu").swiglu_backward(tensor(n, width), tensor(n, width), tensor(n, width))


def swiglu_gate_up(n, width=2048):
    both_ways(_op("swiglu").LigerFusedGateUpSiLUMulFunction, tensor(n, width))


def geglu(n, width=1024):
    return _op("geglu").geglu_forward(tensor(n, width), tensor(n, width))[2]


def geglu_backward(n, width=1024):
    return _op("geglu").geglu_backward(tensor(n, width), tensor(n, width), tensor(n, width))


def relu_squared(n, width=1024):
    return _op("relu_squared").relu_squared_forward(tensor(n, width))


def relu_squared_backward(n, width=1024):
    return _op("relu_squared").relu_squared_backward(tensor(n, width), tensor(n, width))


def softmax(n, width=1024):
    return _op("softmax")._softmax_forward(tensor(n, width))[0]


def softmax_backward(n, width=1024):
    """The kernel relies on each row of y summing to 1."""
    dy, y = tensor(n, width), tensor(n, width, fill=lambda i: (i % 4 + 0.5) / (2 * width), period=4)
    return _op("softmax")._softmax_backward(dy, y, width, 4, False)


def sparsemax(n, width=1024):
    return _op("sparsemax")._sparsemax_forward(tensor(n, width), -1)[0]


def sparsemax_backward(n, width=1024):
    return _op("sparsemax")._sparsemax_backward(tensor(n, width), tensor(n, width), -1)


def rms_norm(n, width=1024):
    return _op("rms_norm").rms_norm_forward(tensor(n, width), tensor(width), 1e-6, 0.0, "llama", None)[0]


def rms_norm_backward(n, width=1024):
    dy, x, weight, rstd = tensor(n, width), tensor(n, width), tensor(width), floats(n)
    _op("rms_norm").rms_norm_backward(dy, x, weight, rstd, 0.0, 0, width, 4, True, None, True)


def rms_norm_narrow(n, width=128):
    both_ways(_op("rms_norm").LigerRMSNormFunction, tensor(n, width), tensor(width), 1e-6)


def add_rms_norm(n, width=1024):
    function = _op("fused_add_rms_norm").LigerFusedAddRMSNormFunction
    both_ways(function, tensor(n, width), tensor(n, width), tensor(width), 1e-6)


def modulated_rms_norm(n, width=1024):
    function = _op("modulated_rms_norm").LigerModulatedRMSNormFunction
    both_ways(function, tensor(n, width), tensor(width), tensor(n, width), tensor(n, width), 1e-6)


def layer_norm(n, width=1024):
    return _op("layer_norm").layer_norm_forward(tensor(n, width), tensor(width), tensor(width), 1e-6)[0]


def layer_norm_backward(n, width=1024):
    dy, x, weight, bias = tensor(n, width), tensor(n, width), tensor(width), tensor(width)
    _op("layer_norm").layer_norm_backward(dy, x, weight, bias, floats(n), floats(n), True, True)


def poly_norm(n, width=1024):
    both_ways(_op("poly_norm").LigerPolyNormFunction, tensor(n, width), tensor(3), tensor())


def group_norm(n, channels=128, length=2048):
    x, weight, bias = tensor(n, channels, length), tensor(channels), tensor(channels)
    return _op("group_norm").group_norm_forward(x, channels, 32, weight, bias, 1e-6)[0]


def group_norm_backward(n, channels=128, length=2048):
    dy, x = tensor(n, channels, length), tensor(n, channels, length)
    weight, bias, mean, rstd = tensor(channels), tensor(channels), floats(n, 32), floats(n, 32)
    return _op("group_norm").group_norm_backward(dy, x, weight, bias, mean, rstd, channels, 32)[0]


def dyt(n, width=65536):
    return _op("dyt").liger_dyt_fwd(tensor(n, width), tensor(1), tensor(width), tensor(width))


def dyt_backward(n, width=65536):
    _op("dyt").liger_dyt_bwd(tensor(n, width), tensor(n, width), tensor(1), tensor(width), tensor(width))


def attn_res(n, blocks=4, width=1024):
    _op("attn_res").attn_res_forward(tensor(blocks, n, width), tensor(width), tensor(width))


def attn_res_backward(n, blocks=4, width=1024):
    dh, values, weights = tensor(n, width), tensor(blocks, n, width), (tensor(width), tensor(width))
    _op("attn_res").attn_res_backward(dh, values, *weights, floats(n, blocks), floats(n, blocks), 1e-6)


def rope(n, length=512, heads=8, width=64):
    q, k = (tensor(n, length, count, width).transpose(1, 2) for count in (heads, 2))
    _op("rope").rope_forward(q, k, tensor(1, length, width), tensor(1, length, width))


def rope_strided(n, length=512, heads=8, width=64):
    q, k = (tensor(n, length, count, width) for count in (heads, 2))
    _op("rope")._rope_strided(q, k, tensor(length, width // 2), tensor(length, width // 2), None, 1, False)


def llama4_rope(n, length=512, heads=8, width=64):
    q, k = (tensor(n, length, count, width) for count in (heads, 2))
    _op("llama4_rope").llama4_rope_forward(q, k, floats(length, width // 2, 2))


def qwen2vl_mrope(n, length=512, heads=8, width=64):
    q, k = (tensor(n, length, count, width).transpose(1, 2) for count in (heads, 2))
    cos, sin = tensor(3, n, length, width), tensor(3, n, length, width)
    _op("qwen2vl_mrope").qwen2vl_mrope_forward(q, k, cos, sin, [8, 12, 12])


def cross_entropy(n, vocabulary=4096):
    logits, labels = tensor(n, vocabulary), indices(n, below=vocabulary)
    both_ways(_op("cross_entropy").LigerCrossEntropyFunction, logits, labels, None)


def cross_entropy_tvd(n, vocabulary=4096):
    student, teacher, labels = tensor(n, vocabulary), tensor(n, vocabulary), indices(n, below=vocabulary)
    both_ways(_op("fused_ce_tvd").LigerFusedCETVDFunction, student, teacher, labels)


def kl_div(n, vocabulary=4096):
    _op("kl_div").kldiv_forward_triton(tensor(n, vocabulary), tensor(n, vocabulary), False, "sum", 1e-10)


def kl_div_backward(n, vocabulary=4096):
    _op("kl_div").kldiv_backward_triton(
        tensor(n, vocabulary), floats(1, fill=1), tensor(n, vocabulary), False
    )


def jsd(n, vocabulary=4096):
    _op("jsd").jsd_forward(floats(n, vocabulary), floats(n, vocabulary), None, 0.5, -100, False)


def tvd(n, vocabulary=4096):
    p, q = tensor(n, vocabulary), tensor(n, vocabulary)
    _op("tvd").tv_distance_forward_triton(p, q, None, "sum", -100, False)


def selective_log_softmax(n, length=65, vocabulary=4096):
    logits, ids = tensor(n, length, vocabulary), indices(n, length - 1, below=vocabulary)
    _op("grpo_loss").fused_selective_log_softmax(logits, ids)


def grpo_loss(n, length=65, vocabulary=4096):
    logits, ids = tensor(n, length, vocabulary), indices(n, length - 1, below=vocabulary)
    function = _op("grpo_loss").GrpoLossFunction
    both_ways(function, logits, None, None, ids, floats(n), None, 0.9, 0.0, 0.2, 0.4, True)


def causal_mask(n, rows=512, columns=512):
    return _op("multi_token_attention")._mask_inf_forward(tensor(n, rows, columns))


def causal_mask_backward(n, rows=512, columns=512):
    return _op("multi_token_attention")._mask_inf_backward(tensor(n, rows, columns))


def embedding(n, width=1024):
    function = _op("experimental.embedding").LigerEmbeddingFunction
    return function.apply(tensor(1000, width), indices(n, below=1000))


def mhc_pre(n, streams=4, width=1024):
    return _op("mhc").mhc_pre_fwd(tensor(n, streams, width), floats(n, streams))


def mhc_pre_backward(n, streams=4, width=1024):
    _op("mhc").mhc_pre_bwd(tensor(n, streams, width), floats(n, streams), floats(n, width))


def mhc_post(n, streams=4, width=1024):
    x, mix = tensor(n, streams, width), (floats(n, streams), floats(n, streams, streams))
    _op("mhc").mhc_post_res_fwd(x, tensor(n, width), *mix)


def mhc_mm_norm(n, width=1024):
    _op("mhc").mhc_mm_norm_fwd(tensor(n, width), tensor(width, 24), 1e-6)


def mhc_sinkhorn(n, width=24):
    alphas, options = (floats(1), floats(1), floats(1)), {"pre_eps": 0.0, "sinkhorn_eps": 1e-6}
    return _op("mhc").mhc_split_sinkhorn_fwd(
        floats(n, width), floats(width), *alphas, tmax=4, post_mult=2.0, **options
    )[0]


def neighborhood_attention(n, heads=4, rows=512, columns=512):
    q, k, v = (tensor(n, heads, rows, 32) for _ in range(3))
    _op("fused_neighborhood_attention").fused_neighborhood_attention_forward(q, k, v)


def ternary_matmul(n, width=1024):
    _op("experimental.mm_int8int2").matmul(
        tensor(n, width, dtype="int8"), tensor(width // 4, 128, dtype="uint8")
    )
