// Each block adds what the other block of its cluster has loaded.
#include <cooperative_groups.h>
#include <cstdint>

__global__ void add(const float* a, const float* b, float* out, int64_t n) {
  extern __shared__ float loaded[];
  auto cluster = cooperative_groups::this_cluster();
  int64_t mine = int64_t(blockIdx.x) * 256 + threadIdx.x, theirs = int64_t(blockIdx.x ^ 1) * 256 + threadIdx.x;
  loaded[threadIdx.x] = mine < n ? a[mine] : 0;
  cluster.sync();
  if (theirs < n) out[theirs] = cluster.map_shared_rank(loaded, cluster.block_rank() ^ 1)[threadIdx.x] + b[theirs];
  cluster.sync();
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{dim3((n + 511) / 512 * 2), dim3(256), 64 << 10, cudaStream_t(stream), &cluster, 1};
  cudaLaunchKernelEx(&config, add, a, b, out, n);
}
