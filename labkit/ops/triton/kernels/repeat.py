import triton
import triton.language as tl


@triton.jit
def repeat(x, out, n, copies, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, mask=i < n)
    for copy in range(copies):
        tl.store(out + copy * n + i, values, mask=i < n)
