"""What each entry must give, in plain PyTorch."""


def gather_coo(src, index):
    return src[index.long()]
