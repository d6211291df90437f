#include <cstdint>

template <typename T>
__global__ void add(const T* a, const T* b, T* out, int64_t n) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}
