#include <cstdint>

constexpr int kTile = 256;

// One thread for each column: the sum of a[i] * b[column - i], in 128 bits.
__global__ __launch_bounds__(kTile) void sum_columns(const uint32_t* a, const uint32_t* b, uint64_t* low,
                                                     uint64_t* high, int n) {
  __shared__ uint32_t left[kTile], right[2 * kTile];
  int lane = threadIdx.x, first = blockIdx.x * kTile;
  auto limb = [n](const uint32_t* limbs, int i) { return 0 <= i && i < n ? limbs[i] : 0u; };
  unsigned __int128 total = 0;
  for (int start = max(0, first - n + 1); start < min(n, first + kTile); start += kTile) {
    left[lane] = limb(a, start + lane);
    right[lane] = limb(b, first - start - kTile + lane);
    right[kTile + lane] = limb(b, first - start + lane);
    __syncthreads();
#pragma unroll 16
    for (int i = 0; i < kTile; ++i) total += uint64_t(left[i]) * right[kTile + lane - i];
    __syncthreads();
  }
  if (first + lane < 2 * n - 1) {
    low[first + lane] = uint64_t(total);
    high[first + lane] = uint64_t(total >> 64);
  }
}
