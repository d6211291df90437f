slug: bigint_mul
title: Big integer multiplication
hardware: [cpu, gpu]
unit: u32ops
operations: limbs ** 2
bytes: 16 * limbs
sampling: {min_samples: 10}

tests:
  - {limbs: 2}
  - {limbs: 257}
  - {limbs: 1000, saturated: 90}

# 312,500 limbs are 10,000,000 bits.
benchmarks:
  - {params: {limbs: 8192}, device: cpu}
  - {params: {limbs: 312500}, device: cuda}

secret:
  - {limbs: 4099, saturated: 99}

held_out:
  - {limbs: 6007, saturated: 50}
