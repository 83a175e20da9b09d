from torch.nn import functional


def swiglu(a, b):
    return functional.silu(a) * b


def geglu(a, b):
    return functional.gelu(a, approximate="tanh") * b


def relu_squared(x):
    return x.relu() ** 2


def softmax(x):
    return x.softmax(-1)


def rms_norm(x, weight):
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def layer_norm(x, weight, bias):
    return functional.layer_norm(x, weight.shape, weight, bias, 1e-6)


def group_norm(x, weight, bias):
    return functional.group_norm(x, 32, weight, bias, 1e-6)


def causal_mask(scores):
    return scores.tril() + scores.new_full(scores.shape, -1e9).triu(1)


def causal_mask_backward(gradient):
    return gradient.tril()


def embedding(table, ids):
    return table[ids.long()]


def relu_squared_backward(x, gradient):
    return 2 * x.relu() * gradient


def softmax_backward(gradient, y):
    return y * (gradient - (gradient * y).sum(-1, keepdim=True))


def dyt(x, alpha, gamma, beta):
    return gamma * (alpha * x).tanh() + beta


def mhc_pre(x, weights):
    return (x * weights[..., None]).sum(1)


def mhc_sinkhorn(alpha, _post, _residual, mix, bias):
    return (mix[:, :4] * alpha + bias[:4]).sigmoid()
