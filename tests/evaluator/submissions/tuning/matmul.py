import triton
import triton.language as tl

import hotlap

TILE, DEPTH, STAGES = (hotlap.parameters[name] for name in ("TILE", "DEPTH", "STAGES"))


@triton.jit
def matmul(a, b, out, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        steps = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * n + steps[None, :])
        right = tl.load(b + steps[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(out + rows[:, None] * n + columns[None, :], total)


def custom_kernel(data):
    a, b, out = data
    n = len(out)
    matmul[n // TILE, n // TILE](a, b, out, n, TILE, DEPTH, num_stages=STAGES)
    return out
