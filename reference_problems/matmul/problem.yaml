slug: matmul
title: Matrix multiplication
hardware: [cpu, gpu]
tolerance: {atol: 0.01, rtol: 0.01}
solve: void solve(const half* a, const half* b, half* out, int m, int n, int k, void* stream)
operations: 2 * m * n * k
bytes: 2 * (m * k + k * n + m * n)

tests:
  - {m: 16, n: 16, k: 16}
  - {m: 1, n: 40, k: 72}
  - {m: 67, n: 33, k: 129}

benchmarks:
  - {params: {m: 128, n: 128, k: 128}, device: cpu}
  - {params: {m: 64, n: 512, k: 256}, device: cpu}
  - {params: {m: 1024, n: 1024, k: 1024}, device: cuda}
  - {params: {m: 4096, n: 4096, k: 4096}, device: cuda}
  - {params: {m: 128, n: 14336, k: 4096}, device: cuda}

secret:
  - {m: 130, n: 70, k: 50}

held_out:
  - {m: 97, n: 201, k: 263}
