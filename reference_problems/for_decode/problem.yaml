slug: for_decode
title: Frame-of-reference decoding
hardware: [cpu, gpu]
solve: void solve(const uint64_t* packed, const void* frames, void* out, int64_t n, int bits, int width, void* stream)
bytes: n * (width + bits) // 8

tests:
  - {n: 100, bits: 8, width: 7}
  - {n: 1024, bits: 16, width: 4}
  - {n: 4099, bits: 32, width: 21}
  - {n: 3000, bits: 64, width: 63}

benchmarks:
  - {params: {n: 262144, bits: 8, width: 3}, device: cpu}
  - {params: {n: 262144, bits: 16, width: 11}, device: cpu}
  - {params: {n: 262144, bits: 32, width: 17}, device: cpu}
  - {params: {n: 262144, bits: 64, width: 37}, device: cpu}
  - {params: {n: 33554432, bits: 8, width: 3}, device: cuda}
  - {params: {n: 33554432, bits: 16, width: 11}, device: cuda}
  - {params: {n: 33554432, bits: 32, width: 17}, device: cuda}
  - {params: {n: 33554432, bits: 64, width: 37}, device: cuda}

secret:
  - {n: 5003, bits: 16, width: 15}
  - {n: 2049, bits: 64, width: 33}

held_out:
  - {n: 10007, bits: 32, width: 1}
