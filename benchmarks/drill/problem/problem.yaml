slug: double
title: Twice a short vector
hardware: [cpu]
tolerance: {atol: 1.0e-6}
sampling: {budget_seconds: 0.01}
tests:
  - params: {n: 5}
benchmarks:
  - params: {n: 64}
