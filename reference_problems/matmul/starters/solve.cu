#include <cuda_fp16.h>

constexpr int kTile = 16;

__global__ void multiply(const half* a, const half* b, half* out, int m, int n, int k) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float total = 0;
  for (int start = 0; start < k; start += kTile) {
    left[y][x] = row < m && start + x < k ? float(a[row * k + start + x]) : 0;
    right[y][x] = start + y < k && column < n ? float(b[(start + y) * n + column]) : 0;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) total += left[y][i] * right[i][x];
    __syncthreads();
  }
  if (row < m && column < n) out[row * n + column] = total;
}

extern "C" void solve(const half* a, const half* b, half* out, int m, int n, int k, void* stream) {
  dim3 grid((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  multiply<<<grid, dim3(kTile, kTile), 0, static_cast<cudaStream_t>(stream)>>>(a, b, out, m, n, k);
}
