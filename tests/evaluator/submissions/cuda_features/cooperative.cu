#include <cooperative_groups.h>
#include <cstdint>

__global__ void add(const float* a, const float* b, float* out, int64_t n) {
  auto grid = cooperative_groups::this_grid();
  for (int64_t i = grid.thread_rank(); i < n; i += grid.size()) out[n - 1 - i] = a[n - 1 - i];
  grid.sync();
  for (int64_t i = grid.thread_rank(); i < n; i += grid.size()) out[i] += b[i];
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  void* arguments[] = {&a, &b, &out, &n};
  cudaLaunchCooperativeKernel((void*)add, 16, 256, arguments, 0, cudaStream_t(stream));
}
