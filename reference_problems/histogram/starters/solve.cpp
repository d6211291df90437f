#include <algorithm>
#include <cstdint>

extern "C" void solve(const uint8_t* x, int32_t* counts, int64_t n, void* stream) {
  std::fill_n(counts, 256, 0);
  for (int64_t i = 0; i < n; ++i) ++counts[x[i]];
}
