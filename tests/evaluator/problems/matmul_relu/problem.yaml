tolerance: {atol: 0.1, rtol: 0.01}
benchmarks:
  - params: {m: 96, n: 1000, k: 64}
  - params: {m: 1500, n: 384, k: 256}
