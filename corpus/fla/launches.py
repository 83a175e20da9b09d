from tools.corpus.launching import both_ways, floats, hollow, indices, load, tensor

hollow(r"fla\.ops")  # its __init__ imports every op, which is slow


def _module(name):
    return load(f"fla.modules.{name}")


def _op(name):
    return load(f"fla.ops.{name}")


def sigmoid(n, width=1024):
    return both_ways(_module("activations.ops").SigmoidFunction, tensor(n, width))


def logsigmoid(n, width=1024):
    return both_ways(_module("activations.ops").LogSigmoidFunction, tensor(n, width), 1.0)


def swish(n, width=1024):
    return both_ways(_module("activations.ops").SwishFunction, tensor(n, width))


def elu_plus_one(n, width=1024):
    return both_ways(_module("activations.ops").ELUPlusOneFunction, tensor(n, width))


def swiglu(n, width=1024):
    return both_ways(_module("activations.ops").SwiGLUFunction, tensor(n, width), tensor(n, width))


def l2_norm(n, width=128):
    return _module("norm.l2norm").l2norm_fwd(tensor(n, width))[0]


def l2_norm_backward(n, width=128):
    _module("norm.l2norm").l2norm_bwd(tensor(n, width), floats(n), tensor(n, width))


def l2_norm_wide(n, width=1024):
    both_ways(_module("norm.l2norm").L2NormFunction, tensor(n, width))


def layer_norm(n, width=1024):
    both_ways(_module("norm.layernorm").LayerNormFunction, tensor(n, width), tensor(width), tensor(width))


def gated_norm(n, width=1024):
    function = _module("norm.fused_norm_gate").LayerNormGatedFunction
    both_ways(function, tensor(n, width), tensor(n, width), tensor(width), None, "swish")


def group_gated_norm(n, width=1024):
    both_ways(
        _module("norm.layernorm_gated").LayerNormFn, tensor(n, width), tensor(width), None, tensor(n, width)
    )


def rotary(n, length=2048, heads=8, width=64):
    x, cos, sin = tensor(n, length, heads, width), tensor(length, width // 2), tensor(length, width // 2)
    _module("rotary.ops").rotary_embedding_fwdbwd(x, cos, sin)


def token_shift(n, length=1024, width=1024):
    both_ways(_module("token_shift.ops").TokenShift, tensor(n, length, width))


def causal_conv(n, length=1024, width=1024):
    _module("causal_conv1d.ops").causal_conv1d_fwd(tensor(n, length, width), tensor(width, 4), None, None)


def causal_conv_update(n, width=1024, taps=4):
    x, cache, weight = tensor(n, width), tensor(n, width, taps), tensor(width, taps)
    _module("causal_conv1d.ops").causal_conv1d_update(x, cache, weight=weight)


def cross_entropy(n, vocabulary=4096):
    function = _module("fused_cross_entropy.ops").FusedCrossEntropyFunction
    both_ways(function, tensor(n, vocabulary), indices(n, below=vocabulary))


def softmax(n, width=1024):
    return _op("utils.softmax").softmax_fwd(tensor(n, width), None)


def softmax_backward(n, width=1024):
    _op("utils.softmax").softmax_bwd(tensor(n, width), tensor(n, width))


def logsumexp(n, width=1024):
    return _op("utils.logsumexp").logsumexp_fwd(tensor(n, width))


def local_cumsum(n, length=4096, heads=32):
    _op("utils.cumsum").chunk_local_cumsum_scalar(tensor(n, length, heads), 64)


def local_cumsum_vector(n, length=2048, heads=8, width=64):
    _op("utils.cumsum").chunk_local_cumsum_vector(tensor(n, length, heads, width), 64)


def global_cumsum(n, length=4096, heads=32):
    _op("utils.cumsum").chunk_global_cumsum_scalar(tensor(n, length, heads))


def global_cumsum_vector(n, length=2048, heads=8, width=64):
    _op("utils.cumsum").chunk_global_cumsum_vector(tensor(n, length, heads, width))


def mean_pooling(n, length=2048, heads=8, width=64):
    both_ways(_op("utils.pooling").MeanPoolingFunction, tensor(n, length, heads, width), 64)


def stochastic_rounding(n, width=1024):
    _op("utils.rounding").fp32_to_bf16_sr(floats(n, width))


def matmul(n, width=1024):
    _op("utils.matmul").matmul(tensor(n, width), tensor(width, 128))


def hgrn(n, length=1024, width=1024):
    x, gate = tensor(n, length, width), tensor(n, length, width)
    both_ways(_op("hgrn.fused_recurrent").FusedRecurrentHGRNFunction, x, gate)


def rwkv4(n, parts=3, length=1024, width=256):
    k, v, state = tensor(n, length, width), tensor(n, length, width), floats(n, parts, 1, width)
    _op("rwkv4.fused_recurrent").fused_recurrent_rwkv4_forward(floats(width), floats(width), k, v, state)


def rwkv7_mix(n, length=1024, width=1024):
    return _op("rwkv7.channel_mixing").rwkv_mix_fwd(tensor(n, length, width), tensor(n, width), tensor(width))


def rwkv7_relu_square(n, width=1024):
    return _op("rwkv7.channel_mixing").rwkv_relu_and_square_fwd(tensor(n, width))


def rwkv7_k_update(n, length=256, width=1024):
    k, a = tensor(n, length, width), tensor(n, length, width)
    both_ways(_op("rwkv7.fused_k_update").KUpdateFunction, k, a, tensor(width))


def delta_rule(n, length=1024, heads=32, width=32):
    q, k, v = (tensor(n, length, heads, width) for _ in range(3))
    function = _op("delta_rule.fused_recurrent").fused_recurrent_delta_rule_fwd
    function(q, k, v, tensor(n, length, heads), 1.0, None, False)


def chunk_states(n, length=1024, heads=16, width=64):
    k, v = tensor(n, length, heads, width), tensor(n, length, heads, width)
    _op("common.chunk_h").chunk_fwd_h(k, v)


def chunk_kkt(n, length=1024, heads=16, width=64):
    k, beta = tensor(n, length, heads, width), tensor(n, length, heads)
    _op("common.chunk_scaled_dot_kkt").chunk_scaled_dot_kkt_fwd(k, beta=beta)


def chunk_output(n, length=2048, heads=8, width=64):
    q, k, v = (tensor(n, length, heads, width) for _ in range(3))
    _op("common.chunk_o").chunk_fwd_o(q, k, v, tensor(n, length // 64, heads, width, width))


def solve_triangular(n, length=8192, heads=8, chunk=16):
    _op("utils.solve_tril").solve_tril(floats(n, length, heads, chunk))


def attention(n, length=256, heads=64, width=64):
    q, k, v = (tensor(n, length, heads, width) for _ in range(3))
    _op("attn.parallel").parallel_attn(q, k, v)
