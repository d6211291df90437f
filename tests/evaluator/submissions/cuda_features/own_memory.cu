// Allocates in the call, in both ways, and copies rows on a stream of its own.
#include <cstdint>

__global__ void add(const float* pairs, const float* b, float* out, int64_t n) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = pairs[2 * i] + pairs[2 * i + 1] + b[i];
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void*) {
  float *pairs, *copy;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMalloc(&pairs, 8 * n);
  cudaMallocAsync(&copy, 4 * n, stream);
  cudaMemset2D(pairs + 1, 8, 0, 4, n);
  cudaMemcpy2DAsync(pairs, 8, a, 4, 4, n, cudaMemcpyDeviceToDevice, stream);
  cudaMemcpyAsync(copy, b, 4 * n, cudaMemcpyDefault, stream);
  add<<<(n + 255) / 256, 256, 0, stream>>>(pairs, copy, out, n);
  cudaFreeAsync(copy, stream);
  cudaFree(pairs);
  cudaStreamDestroy(stream);
}
