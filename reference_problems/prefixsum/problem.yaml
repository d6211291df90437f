slug: prefixsum
title: Prefix sum
hardware: [cpu, gpu]
solve: void solve(const int32_t* x, int32_t* out, int64_t n, void* stream)
bytes: 8 * n

tests:
  - {n: 31}
  - {n: 1024}
  - {n: 70001}

benchmarks:
  - {params: {n: 65536}, device: cpu}
  - {params: {n: 1048576}, device: cpu}
  - {params: {n: 1048576}, device: cuda}
  - {params: {n: 16777216}, device: cuda}
  - {params: {n: 134217728}, device: cuda}

secret:
  - {n: 4099}

held_out:
  - {n: 300007}
