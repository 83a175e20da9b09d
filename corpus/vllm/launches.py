from types import SimpleNamespace

import torch
import triton
from triton.language.extra import libdevice

from tools.corpus.launching import floats, hollow, indices, load, tensor

# vLLM's other modules need its compiled extension. Only the file of each kernel is run.
hollow(
    r"vllm(\..*)?",
    triton=triton,
    tl=triton.language,
    tldevice=libdevice,
    HAS_TRITON=True,
    PAD_SLOT_ID=-1,
    RCP_LN2=1.4426950408889634,
    use_tensor_descriptor=lambda *_: False,
    get_fp8_min_max=lambda: (-448.0, 448.0),
    get_max_shared_memory_bytes=lambda: 163 * 1024,
    is_quantized_kv_cache=lambda _: False,
    current_platform=SimpleNamespace(
        is_cuda=lambda: True,
        is_cuda_alike=lambda: True,
        is_rocm=lambda: False,
        has_device_capability=lambda number: number <= 80,
        is_xpu=lambda: False,
        is_arch_support_pdl=lambda: False,
        get_device_capability=torch.cuda.get_device_capability,
        fp8_dtype=lambda: torch.float8_e4m3fn,
    ),
)


def _layer(name):
    return load(f"vllm.model_executor.layers.{name}")


def _attention(name):
    return load(f"vllm.v1.attention.ops.{name}")


def _worker(name):
    return load(f"vllm.v1.worker.gpu.{name}")


def gated_norm(n, width=4096):
    x, z, weight = tensor(n, width), tensor(n, width), tensor(width)
    return _layer("mamba.ops.layernorm_gated").rms_norm_gated(x, weight, None, z)


def gather_states(n, heads=32, width=8192):
    state, slots, wanted = (
        tensor(n, heads, width),
        indices(8, below=n, dtype="int32"),
        tensor(8, dtype="bool"),
    )
    _layer("mamba.ops.gather_initial_states").gather_initial_states(state, slots, wanted)


def awq_dequantize(n, group=128, width=8192):
    packed, zeros = tensor(n * group, width // 8, dtype="int32"), tensor(n, width // 8, dtype="int32")
    _layer("quantization.awq_triton").awq_dequantize_triton(packed, tensor(n, width, dtype="float16"), zeros)


def quantize_int8(n, width=4096):
    return _layer("quantization.utils.int8_utils").per_token_quant_int8(tensor(n, width))[0]


def packed_rope(n, parts=3, heads=16, width=64):
    turns = torch.view_as_complex(floats(n, width // 2, 2))
    _layer("rotary_embedding.packed_qk_rope").packed_qk_rope_(tensor(n, parts, heads, width), turns)


def mrope(n, heads=8, width=128):
    q, k, tables = tensor(n, heads * width), tensor(n, 2 * width), (tensor(3, n, 64), tensor(3, n, 64))
    _layer("rotary_embedding.mrope").triton_mrope(q, k, *tables, [16, 24, 24], width, width, False, True)


def moe_sum(n, experts=8, width=1024):
    function = _layer("fused_moe.moe_fused_mul_sum").moe_fused_mul_sum
    return function(tensor(n, experts, width), floats(n, experts))


def swiglu_step(n, width=8192):
    x, out = tensor(n, width), tensor(n, width // 2)
    _layer("activation").swiglustep_and_mul_triton(out, x)
    return out


def embed_norm(n, width=1024):
    ids, table = indices(8, below=n, dtype="int32"), tensor(n, width)
    _layer("fused_embed_norm").fused_embed_norm(ids, table, tensor(width), 1e-6)


def linear_decode(n, heads=32, rows=64, columns=64):
    q, k, v = (tensor(8, heads, 1, rows) for _ in range(3))
    cache, slots = floats(n, heads, rows, columns), indices(8, below=n, dtype="int32")
    _layer("lightning_attn").linear_decode_forward_triton(q, k, v, cache, floats(heads), slots)


def merge_attention(n, heads=128, width=128):
    first, second, out = (tensor(n, heads, width) for _ in range(3))
    function = _attention("triton_merge_attn_states").merge_attn_states
    function(out, first, floats(heads, n, fill=1), second, floats(heads, n, fill=0))
    return out


def cache_kv(n, page=16, heads=8, width=128):
    new, caches = (tensor(8, heads, width) for _ in "kv"), (tensor(n, page, heads, width) for _ in "kv")
    function = _attention("triton_reshape_and_cache_flash").triton_reshape_and_cache_flash
    function(*new, *caches, indices(8, below=n * page), "auto", floats(1), floats(1))


def count_nans(n, vocabulary=32768):
    return _worker("metrics.logits").get_num_nans(floats(n, vocabulary))


def argmax(n, vocabulary=32768):
    _worker("sample.greedy_argmax").greedy_argmax(tensor(n, vocabulary))


def min_p(n, vocabulary=32768):
    _worker("sample.min_p").apply_min_p(floats(n, vocabulary), indices(n, below=n, dtype="int32"), floats(n))


def temperature(n, vocabulary=32768):
    requests = indices(n, below=n, dtype="int32")
    _worker("sample.gumbel").apply_temperature(floats(n, vocabulary), requests, floats(n, fill=0.5))


def log_probabilities(n, vocabulary=32768):
    return _worker("sample.logprob").compute_token_logprobs(
        floats(n, vocabulary), indices(n, 4, below=vocabulary)
    )


def scaled_matmul(n, width=1024):
    a, b = tensor(n, width, dtype="int8"), tensor(width, 128, dtype="int8")
    function = _layer("quantization.compressed_tensors.triton_scaled_mm").triton_scaled_mm
    return function(a, b, floats(n, 1), floats(128, 1), torch.bfloat16)


def prefill_attention(n, length=256, heads=8, width=64):
    q, k, v, out = (tensor(n * length, heads, width) for _ in range(4))
    starts, lengths = (
        tensor(n, dtype="int32", fill=lambda i: i * length),
        tensor(n, dtype="int32", fill=length),
    )
    _attention("triton_prefill_attention").context_attention_fwd(q, k, v, out, starts, lengths, length)
