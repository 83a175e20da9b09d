from torch.nn import functional


def softmax(x):
    return x.softmax(-1)


def logsumexp(x):
    return x.logsumexp(-1)


def l2_norm(x):
    return functional.normalize(x, dim=-1)
