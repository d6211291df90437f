#include <stdint.h>

void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  for (int64_t i = 0; i < n; ++i) out[i] = a[i] + b[i];
}
