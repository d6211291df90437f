slug: softmax
title: Softmax
hardware: [cpu, gpu]
tolerance: {atol: 1.0e-12, rtol: 1.0e-4}
solve: void solve(const float* x, float* out, int rows, int columns, void* stream)
bytes: 8 * rows * columns

tests:
  - {rows: 8, columns: 3}
  - {rows: 5, columns: 1024}
  - {rows: 33, columns: 1500}

benchmarks:
  - {params: {rows: 256, columns: 256}, device: cpu}
  - {params: {rows: 32, columns: 16384}, device: cpu}
  - {params: {rows: 65536, columns: 256}, device: cuda}
  - {params: {rows: 8192, columns: 4096}, device: cuda}
  - {params: {rows: 512, columns: 131072}, device: cuda}

secret:
  - {rows: 7, columns: 4099}

held_out:
  - {rows: 61, columns: 777}
