#include <cstdint>

template <typename T>
__global__ void decode(const uint64_t* packed, const T* frames, T* out, int64_t n, int width) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const uint64_t* word = packed + i * width / 64;
  int shift = i * width % 64;
  uint64_t offset = (word[0] >> shift | word[1] << 1 << (63 - shift)) & ((uint64_t(1) << width) - 1);
  out[i] = T(frames[i / 1024] + offset);
}
