"""One launch that adds two tensors and lasts at least a given time. Rows append the entry points."""

import triton
import triton.language as tl

BLOCK = 1024


@triton.jit(do_not_specialize=["nanoseconds"])
def spin_and_add(a, b, out, n, nanoseconds, BLOCK: tl.constexpr, SPIN: tl.constexpr):
    if SPIN:
        end = tl.extra.cuda.globaltimer() + nanoseconds
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(a + offsets, inside) + tl.load(b + offsets, inside), inside)
    if SPIN:
        while (tl.extra.cuda.globaltimer() < end) & (tl.program_id(0) == 0):
            pass


def add(a, b, out, microseconds):
    n = out.numel()
    spin_and_add[(triton.cdiv(n, BLOCK),)](a, b, out, n, microseconds * 1000, BLOCK, microseconds > 0)
    return out
