// A constant set once, a constant set in each call, a count of calls, a table, and a variable passed by address.
#include <cstdint>

__constant__ float half;
__constant__ const float* second;
__device__ float table[2] = {7, 2};
__device__ float passed;
namespace {
__device__ int calls;
}

__global__ void count(float* one) { ++calls, *one = 1; }

__global__ void add(const float* a, float* out, int64_t n, int epoch) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = (a[i] + second[i]) * half * table[1] * passed + (calls - epoch);
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  static int epoch = 0;
  const float value = 0.5;
  if (!epoch) cudaMemcpyToSymbol(half, &value, sizeof value);
  cudaMemcpyToSymbolAsync(second, &b, sizeof b, 0, cudaMemcpyHostToDevice, cudaStream_t(stream));
  float* one;
  cudaGetSymbolAddress((void**)&one, passed);
  cudaMemsetAsync(one, 0, sizeof(float), cudaStream_t(stream));
  count<<<1, 1, 0, cudaStream_t(stream)>>>(one);
  add<<<(n + 255) / 256, 256, 0, cudaStream_t(stream)>>>(a, out, n, ++epoch);
}
