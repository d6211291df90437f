#include <cstdint>

constexpr int kBins = 256, kBlocks = 1024;

// Each block has one thread for each bin, and counts in shared memory first.
__global__ void count(const uint8_t* x, int32_t* counts, int64_t n) {
  __shared__ int32_t own[kBins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int64_t i = blockIdx.x * kBins + threadIdx.x; i < n; i += kBlocks * kBins) atomicAdd(&own[x[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

extern "C" void solve(const uint8_t* x, int32_t* counts, int64_t n, void* stream) {
  auto queue = static_cast<cudaStream_t>(stream);
  cudaMemsetAsync(counts, 0, kBins * sizeof(int32_t), queue);
  count<<<kBlocks, kBins, 0, queue>>>(x, counts, n);
}
