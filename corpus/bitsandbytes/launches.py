"""Its Triton backend, which it selects for Intel's GPUs. On NVIDIA's it runs kernels in C++."""

from tools.corpus.launching import floats, hollow, load, tensor

hollow(r"bitsandbytes(\.backends)?")  # these load the compiled library


def _op(name):
    return load(f"bitsandbytes.backends.triton.kernels_{name}")


def _code():
    return floats(256, fill=lambda i: (i - 127.5) / 127.5)


def _quantize_4bit(n, block, kind):
    x, absmax, out = tensor(n, block), floats(n), tensor(n, block // 2, dtype="uint8")
    _op("4bit").quantize_4bit_blockwise_triton(x, block, kind, n, absmax, n * block, out)
    return absmax


def _dequantize_4bit(n, block, kind):
    packed, absmax, out = tensor(n, block // 2, dtype="uint8"), floats(n), tensor(n, block)
    _op("4bit").dequantize_4bit_impl(packed, absmax, block, kind, out.dtype, out)


def _optimize_32bit(n, width, name, states):
    gradient, weights, first = tensor(n, width), tensor(n, width), floats(n, width)
    second, settings = floats(n, width) if states == 2 else None, (0.9, 0.99, 0.0, 0.0, 1e-8, 0.0, 2, 1e-3)
    _op("optim").optimizer_update_32bit_impl(
        name, gradient, weights, first, second, None, 0.0, 0.0, *settings
    )


def _optimize_8bit(n, block, name, states):
    first, second = (tensor(n, block, dtype="uint8") if k < states else None for k in range(2))
    tables = (_code(), _code(), floats(n), floats(n)) if states == 2 else (_code(), None, floats(n), None)
    update, settings = _op("optim").optimizer_update_8bit_blockwise_impl, (0.9, 0.99, 0.0, 0.0, 1e-8, 2, 1e-3)
    update(name, tensor(n, block), tensor(n, block), first, second, *settings, *tables)


def quantize_8bit(n, block=256):
    return _op("8bit_quant").quantize_blockwise_triton(tensor(n, block), _code(), block)[1]


def dequantize_8bit(n, block=256):
    codes, absmax, out = tensor(n, block, dtype="uint8"), floats(n), tensor(n, block)
    return _op("8bit_quant").dequant_8bit_blockwise(codes, absmax, _code(), block, out=out)


def quantize_fp4(n, block=64):
    return _quantize_4bit(n, block, "fp4")


def quantize_nf4(n, block=64):
    _quantize_4bit(n, block, "nf4")


def dequantize_fp4(n, block=64):
    _dequantize_4bit(n, block, "fp4")


def dequantize_nf4(n, block=64):
    _dequantize_4bit(n, block, "nf4")


def dequantize_4bit_table(n, block=64):
    packed, absmax, out = tensor(n, block // 2, dtype="uint8"), floats(n), tensor(n, block)
    _op("4bit").dequantize_4bit_impl_passing_code(packed, absmax, block, floats(16), out.dtype, out)
    return out


def adam_32bit(n, width=256):
    _optimize_32bit(n, width, "adam", 2)


def lion_32bit(n, width=256):
    _optimize_32bit(n, width, "lion", 1)


def adam_8bit(n, block=256):
    _optimize_8bit(n, block, "adam", 2)


def lion_8bit(n, block=256):
    _optimize_8bit(n, block, "lion", 1)
