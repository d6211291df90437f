slug: attention
title: Causal attention
hardware: [cpu, gpu]
tolerance: {atol: 0.005, rtol: 0.005}
solve: void solve(const half* q, const half* k, const half* v, half* out, int heads, int length, int width, void* stream)
# Two products, of which the mask leaves the lower triangles.
operations: 2 * heads * length * (length + 1) * width
bytes: 8 * heads * length * width

tests:
  - {heads: 1, length: 7, width: 64}
  - {heads: 2, length: 64, width: 128}
  - {heads: 3, length: 133, width: 64}

benchmarks:
  - {params: {heads: 4, length: 128, width: 64}, device: cpu}
  - {params: {heads: 2, length: 512, width: 64}, device: cpu}
  - {params: {heads: 128, length: 1024, width: 64}, device: cuda}
  - {params: {heads: 32, length: 4096, width: 128}, device: cuda}
  - {params: {heads: 8, length: 16384, width: 128}, device: cuda}

secret:
  - {heads: 2, length: 97, width: 128}

held_out:
  - {heads: 5, length: 259, width: 64}
