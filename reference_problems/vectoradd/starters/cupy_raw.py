import cupy

import hotlap

BLOCK = 256

add = cupy.RawKernel(
    r"""
extern "C" __global__ void add(const float* a, const float* b, float* out, long long n) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}
""",
    "add",
)


def prepare(data):
    return hotlap.native(data)


def custom_kernel(arrays):
    a, b, out = arrays
    add(((out.size + BLOCK - 1) // BLOCK,), (BLOCK,), (a, b, out, out.size))
    return out
