import torch


def dequantize_8bit(codes, absmax, _, table):
    return table[codes.long()] * absmax[:, None]


def dequantize_4bit_table(packed, absmax, _, table):
    codes = torch.stack([packed // 16, packed % 16], -1).flatten(1)
    return table[codes.long()] * absmax[:, None]


def quantize_fp4(x, *_):
    return x.abs().amax(-1)
