#include <cstdint>

template <typename T>
static void decode(const uint64_t* packed, const void* frames, void* out, int64_t n, int width) {
  uint64_t mask = (uint64_t(1) << width) - 1;
  for (int64_t i = 0; i < n; ++i) {
    const uint64_t* word = packed + i * width / 64;
    int shift = i * width % 64;
    uint64_t offset = (word[0] >> shift | word[1] << 1 << (63 - shift)) & mask;
    static_cast<T*>(out)[i] = T(static_cast<const T*>(frames)[i / 1024] + offset);
  }
}

extern "C" void solve(const uint64_t* packed, const void* frames, void* out, int64_t n, int bits, int width,
                      void* stream) {
  if (bits == 8) decode<uint8_t>(packed, frames, out, n, width);
  if (bits == 16) decode<uint16_t>(packed, frames, out, n, width);
  if (bits == 32) decode<uint32_t>(packed, frames, out, n, width);
  if (bits == 64) decode<uint64_t>(packed, frames, out, n, width);
}
