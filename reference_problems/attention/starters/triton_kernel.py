import triton
import triton.language as tl

TILE = 64


@triton.jit
def attend(q, k, v, out, length, scale, WIDTH: tl.constexpr, TILE: tl.constexpr):
    first = tl.program_id(0) * TILE
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = (first + tl.arange(0, TILE))[:, None]
    queries = tl.load(q + head + rows * WIDTH, mask=rows < length, other=0)
    largest = tl.full((TILE, 1), -float("inf"), tl.float32)
    total = tl.zeros((TILE, 1), tl.float32)
    mixed = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, first + TILE, TILE):
        seen = start + tl.arange(0, TILE)
        keys = tl.load(k + head + seen[:, None] * WIDTH, mask=seen[:, None] < length, other=0)
        values = tl.load(v + head + seen[:, None] * WIDTH, mask=seen[:, None] < length, other=0)
        scores = tl.where(seen[None, :] <= rows, tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        grown = tl.maximum(largest, tl.max(scores, 1)[:, None])
        weights, fade = tl.exp(scores - grown), tl.exp(largest - grown)
        total = total * fade + tl.sum(weights, 1)[:, None]
        mixed = tl.dot(weights.to(tl.float16), values, mixed * fade)
        largest = grown
    tl.store(out + head + rows * WIDTH, (mixed / total).to(tl.float16), mask=rows < length)


def custom_kernel(data):
    q, k, v, out = data
    heads, length, width = q.shape
    attend[triton.cdiv(length, TILE), heads](q, k, v, out, length, width**-0.5, width, TILE)
    return out
