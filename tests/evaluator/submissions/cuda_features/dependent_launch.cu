// Two kernels of 100 microseconds each, which overlap only if the second may start early.
#include <cstdint>
#include <cuda/ptx>

__device__ void spin() {
  for (auto end = cuda::ptx::get_sreg_globaltimer() + 100000; cuda::ptx::get_sreg_globaltimer() < end;) {}
}

__global__ void copy(const float* a, float* out, int64_t n) {
  cudaTriggerProgrammaticLaunchCompletion();
  spin();
  for (int64_t i = blockIdx.x * 1024 + threadIdx.x; i < n; i += 16 * 1024) out[i] = a[i];
}

__global__ void add(const float* b, float* out, int64_t n) {
  spin();
  cudaGridDependencySynchronize();
  for (int64_t i = blockIdx.x * 1024 + threadIdx.x; i < n; i += 16 * 1024) out[i] += b[i];
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
  copy<<<16, 1024, 0, cudaStream_t(stream)>>>(a, out, n);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{dim3(16), dim3(1024), 0, cudaStream_t(stream), &early, 1};
  cudaLaunchKernelEx(&config, add, b, out, n);
}
