tolerance: {atol: 1e-4, rtol: 1e-4}
tests:
  - params: {n: 5}
benchmarks:
  - params: {n: 64}
