#include <cstdint>
#include <unistd.h>

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
    if (PAUSE_MS) usleep(PAUSE_MS * 1000);
    for (INDEX i = 0; i < n; i++) out[i] = a[i] + b[i];
}
