from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <ATen/core/Tensor.h>

__global__ void add_kernel(const float* a, const float* b, float* out, int64_t n) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}

void add(at::Tensor a, at::Tensor b, at::Tensor out) {
  int64_t n = out.numel();
  add_kernel<<<(n + 255) / 256, 256>>>(a.data_ptr<float>(), b.data_ptr<float>(), out.data_ptr<float>(), n);
}
"""

module = load_inline(
    name="vectoradd",
    cpp_sources="#include <torch/csrc/utils/pybind.h>\nvoid add(at::Tensor a, at::Tensor b, at::Tensor out);",
    cuda_sources=CUDA,
    functions=["add"],
    with_pytorch_error_handling=False,
    no_implicit_headers=True,  # torch/extension.h alone takes most of a minute to compile
)


def custom_kernel(data):
    a, b, out = data
    module.add(a, b, out)
    return out
