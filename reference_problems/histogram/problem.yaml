slug: histogram
title: Histogram
hardware: [cpu, gpu]
solve: void solve(const uint8_t* x, int32_t* counts, int64_t n, void* stream)
bytes: n + 1024

tests:
  - {n: 100, contention: 0}
  - {n: 4096, contention: 50}
  - {n: 100003, contention: 90}

benchmarks:
  - {params: {n: 1048576, contention: 0}, device: cpu}
  - {params: {n: 1048576, contention: 90}, device: cpu}
  - {params: {n: 16777216, contention: 10}, device: cuda}
  - {params: {n: 134217728, contention: 0}, device: cuda}
  - {params: {n: 134217728, contention: 90}, device: cuda}

secret:
  - {n: 10007, contention: 30}

held_out:
  - {n: 262147, contention: 99}
