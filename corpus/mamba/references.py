import torch
from torch.nn import functional


def swiglu(xy):
    x, y = xy.chunk(2, -1)
    return functional.silu(x) * y


def layer_norm(x, weight, bias):
    return functional.layer_norm(x, weight.shape, weight, bias, 1e-6)


def gated_norm(x, z, weight):
    return functional.rms_norm(x, weight.shape, weight, 1e-6) * functional.silu(z)


def state_update(state, x, dt, a, b, c, d, bias):
    dt = (dt + bias)[..., None]
    state = state * (dt * a).exp() + dt * b[:, None] * x[..., None]
    return (state * c[:, None]).sum(-1) + x * d


def chunk_cumsum(dt, a):
    return (dt.relu() * a).transpose(1, 2).unflatten(2, (-1, 64)).cumsum(-1)


def state_passing(states, decays):
    out = torch.zeros_like(states)
    for k in range(1, states.shape[1]):
        out[:, k] = decays[:, :, k - 1, None].exp() * out[:, k - 1] + states[:, k - 1]
    return out


def bmm_chunk(a, b):
    return a.unflatten(1, (-1, 64)) @ b.unflatten(1, (-1, 64)).mT


def swiglu_backward(xy, gradient):
    return torch.autograd.grad(swiglu(xy.requires_grad_()), xy, gradient)[0]
