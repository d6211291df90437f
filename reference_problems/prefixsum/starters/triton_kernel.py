import torch
import triton
import triton.language as tl

BLOCK = 4096


@triton.jit
def sum_blocks(x, sums, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(x + at, mask=at < n, other=0)))


@triton.jit
def scan_blocks(x, ends, out, n, BLOCK: tl.constexpr):
    block = tl.program_id(0)
    at = block * BLOCK + tl.arange(0, BLOCK)
    before = tl.load(ends + block - 1, mask=block > 0, other=0)
    tl.store(out + at, before + tl.cumsum(tl.load(x + at, mask=at < n, other=0), 0), mask=at < n)


def custom_kernel(data):
    x, out = data
    n = len(x)
    sums = x.new_empty(triton.cdiv(n, BLOCK))
    sum_blocks[sums.shape](x, sums, n, BLOCK)
    scan_blocks[sums.shape](x, sums.cumsum(0, dtype=torch.int32), out, n, BLOCK)
    return out
