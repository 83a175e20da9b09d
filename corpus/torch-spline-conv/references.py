"""What each entry must give, in plain PyTorch."""


def weighting(x, weight, basis, weight_index):
    return (basis[:, :, None, None] * x[:, None, :, None] * weight[weight_index.long()]).sum((1, 2))


def weighting_backward_x(grad_out, weight, basis, weight_index):
    return (basis[:, :, None, None] * grad_out[:, None, None] * weight[weight_index.long()]).sum((1, 3))
