import triton
import triton.language as tl


@triton.jit
def gate(a, b, out, stride, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = col < cols
    at = row * stride
    opened = tl.maximum(tl.load(a + at + col, inside), 0)
    result = opened * tl.load(b + at + col, inside)
    tl.store(out + row * cols + col, result, inside)
