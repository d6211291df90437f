import triton
import triton.language as tl

TILE, DEPTH = 128, 64


@triton.jit
def multiply(a, b, out, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total.to(tl.float16), mask=(rows < m) & (columns < n))


def custom_kernel(data):
    a, b, out = data
    (m, k), n = a.shape, b.shape[1]
    multiply[triton.cdiv(m, TILE), triton.cdiv(n, TILE)](a, b, out, m, n, k, TILE, DEPTH, num_warps=8)
    return out
