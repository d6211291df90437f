"""Prints, for each call, what Triton itself says that it launched."""

import json

import triton
import triton.language as tl

TILES = [(16, 64, 2), (64, 128, 8), (128, 32, 4)]


@triton.autotune(
    [triton.Config({"ROWS": rows, "COLUMNS": columns}, num_warps=warps) for rows, columns, warps in TILES],
    key=["m", "n"],
)
@triton.jit
def matmul(a, b, out, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + inner[None, :], mask=rows < m)
        total += tl.dot(left, tl.load(b + inner[:, None] * n + columns, mask=columns < n))
    tl.store(out + rows * n + columns, tl.maximum(total, 0), mask=(rows < m) & (columns < n))


def custom_kernel(data):
    a, b = data
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty(m, n)

    def grid(tile):
        return triton.cdiv(m, tile["ROWS"]), triton.cdiv(n, tile["COLUMNS"]), 1

    compiled = matmul[grid](a, b, out, m, n, k)
    launch = {
        "grid": grid(matmul.best_config.kwargs),
        "block": (32 * matmul.best_config.num_warps, 1, 1),
        "registers": compiled.n_regs,
        "shared_bytes": compiled.metadata.shared,
    }
    print(json.dumps([m, launch]))
    return out
