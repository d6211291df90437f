#include <cstdint>
#include <type_traits>

#include <cuda_fp16.h>

#include "more/declared.cuh"

struct Pair {
  int count;
  double scale;
};
struct Large {
  char bytes[20000];
};

extern "C" __global__ void scalars(double* out, uint8_t a, uint16_t b, uint32_t c, uint64_t d, int8_t e,
                                   int16_t f, int32_t g, int64_t h, float i, double j, bool k, __half l) {
  double all[] = {double(a), double(b), double(c), double(d), double(e), double(f),
                  double(g), double(h), double(i), j,         double(k), double(__half2float(l))};
  for (int place = 0; place < 12; ++place) out[place] = all[place];
}

__global__ void convert(const float* __restrict__ from, int* to, int n) {
  if (threadIdx.x < n) to[threadIdx.x] = from[threadIdx.x];
}
__global__ void convert(const int* __restrict__ from, float* to, int n) {
  if (threadIdx.x < n) to[threadIdx.x] = from[threadIdx.x];
}

template <typename T, int STEP = 1>
__global__ void __launch_bounds__(128) fill(T* out, std::conditional_t<true, T, void> value, size_t n) {
  size_t i = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * STEP;
  if (i < n) out[i] = value;
}
template __global__ void fill<float, 1>(float*, float, size_t);
template __global__ void fill<long long, 2>(long long*, long long, size_t);

template <typename T>
__global__ void shifted(T* out) {
  *out <<= 1;
}

namespace shapes {
static __global__ void structs(double* out, Pair pair, Large large, const float4* wide, void* any) {
  *out = pair.count * pair.scale + large.bytes[19999] + wide->w + (any == nullptr);
}
}  // namespace shapes

__global__ void places(int* out) {
  atomicAdd(out, 1);
  if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z) return;
  unsigned sizes[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (int place = 0; place < 6; ++place) out[1 + place] = sizes[place];
}

__global__ void staged(int* out, int count) {
  extern __shared__ int stage[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) stage[i] = i;
  __syncthreads();
  *out = stage[count - 1];
}

// Its values stay in registers, of which 1,024 threads can have only 64 each.
__global__ void hungry(volatile float* values) {
  float kept[120];
#pragma unroll
  for (int i = 0; i < 120; ++i) kept[i] = values[i];
#pragma unroll
  for (int i = 0; i < 120; ++i) values[i] = kept[119 - i];
}
