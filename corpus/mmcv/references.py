"""What each entry must give, in plain PyTorch. The output's first contents are the last argument."""

import torch


def gather_points(points, idx, out):
    return points.gather(2, idx.long().flatten(1)[:, None].expand(-1, points.shape[1], -1))


def group_points(points, idx, out):
    return gather_points(points, idx, out).view(out.shape)


def three_interpolate(points, idx, weight, out):
    return (gather_points(points, idx, out).view(*out.shape, 3) * weight[:, None]).sum(3)


def bias_leaky_relu(x, bias, refer):
    return torch.nn.functional.leaky_relu(x + bias[:, None, None], 0.2)


def carafe_naive(features, masks, output):
    """Each pixel is a weighted sum of the 3 x 3 pixels round the one that it comes from."""
    near = torch.nn.functional.unfold(features, 3, padding=1).view(len(features), 64, 9, 32, 32)
    return (near.repeat_interleave(2, 3).repeat_interleave(2, 4) * masks[:, None]).sum(2)
