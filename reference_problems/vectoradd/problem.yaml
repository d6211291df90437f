slug: vectoradd
title: Vector addition
hardware: [cpu, gpu]
tolerance: {atol: 1.0e-6, rtol: 1.0e-6}
solve: void solve(const float* a, const float* b, float* out, int64_t n, void* stream)

tests:
  - params: {n: 1}
  - params: {n: 127}
  - params: {n: 1024}
  - params: {n: 4099}

# Two float32 reads and one write: 12 bytes an element.
benchmarks:
  - {params: {n: 65536}, device: cpu, bytes: 786432}
  - {params: {n: 1048576}, device: cpu, bytes: 12582912}
  - {params: {n: 1048576}, device: cuda, bytes: 12582912}
  - {params: {n: 16777216}, device: cuda, bytes: 201326592}
  - {params: {n: 134217728}, device: cuda, bytes: 1610612736}

secret:
  - params: {n: 33}
  - params: {n: 10007}
