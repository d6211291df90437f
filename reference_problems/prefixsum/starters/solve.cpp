#include <cstdint>
#include <numeric>

extern "C" void solve(const int32_t* x, int32_t* out, int64_t n, void* stream) {
  std::inclusive_scan(x, x + n, out);
}
