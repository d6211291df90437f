files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: utils.py, source: ../utils.py}
  - {name: reference.py, source: reference.py}
  - {name: eval.py, source: ../eval.py}
lang: py
description: Add two matrices.
config: {main: eval.py}
templates: {Python: submission.py}
tests:
  - {shape: [64, 64], flag: false, exact: 0, seed: 7}
  - {shape: [3, 5], flag: false, exact: 1, seed: 8}
benchmarks:
  - {shape: [16, 16], flag: false, exact: 0, seed: 9}
  - {shape: [32, 32], flag: false, exact: 0, seed: 10}
ranked_timeout: 420
