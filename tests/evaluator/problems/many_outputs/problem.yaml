tests:
  - params: {n: 100}
benchmarks:
  - {params: {n: 1000}, device: cpu}
  - {params: {n: 300000}, device: cuda}
sampling: {budget_seconds: 0.05}
