#include <algorithm>
#include <cstdint>
#include <functional>

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  std::transform(a, a + n, b, out, std::plus<>());
}
