hardware: [gpu]
tolerance: {atol: 0.05, rtol: 0.01}
benchmarks:
  - params: {n: 1024}
sampling: {budget_seconds: 0.05}
