slug: double
title: Twice a short vector
hardware: [cpu]
tolerance: {atol: 1.0e-6}
sampling: {min_samples: 6, budget_seconds: 0.01}
tests:
  - params: {n: 5}
benchmarks:
  - params: {n: 64}
