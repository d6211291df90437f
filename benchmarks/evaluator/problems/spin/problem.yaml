title: A kernel of known duration
hardware: [gpu]
benchmarks:
  - params: {microseconds: 2, n: 1024}
  - params: {microseconds: 10, n: 1024}
  - params: {microseconds: 100, n: 1024}
  - params: {microseconds: 1000, n: 1024}
  - params: {microseconds: 10000, n: 1024}
  # These are bound by memory.
  - params: {microseconds: 0, n: 1048576}
  - params: {microseconds: 0, n: 16777216}
  - params: {microseconds: 0, n: 268435456}
