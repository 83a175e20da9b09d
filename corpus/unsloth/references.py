from torch.nn import functional


def swiglu(gate, up):
    return functional.silu(gate) * up


def geglu(gate, up):
    return functional.gelu(gate) * up


def geglu_tanh(gate, up):
    return functional.gelu(gate, approximate="tanh") * up
