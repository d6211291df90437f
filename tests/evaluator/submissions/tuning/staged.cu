#include <cstdint>

__global__ void add(const float* a, const float* b, float* out, int64_t n) {
    __shared__ volatile float staged[FLOATS];
    int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
    if (i < n) {
        staged[threadIdx.x] = a[i];
        out[i] = staged[threadIdx.x] + b[i];
    }
}

extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void* stream) {
    add<<<(n + THREADS - 1) / THREADS, THREADS, 0, cudaStream_t(stream)>>>(a, b, out, n);
}
