import triton
import triton.language as tl


@triton.jit
def column(x, out, stride):
    row = tl.program_id(0)
    tl.store(out + row, tl.load(x + row * stride))
