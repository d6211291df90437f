import ctypes

from torch.utils.cpp_extension import load_inline

SOURCE = """
extern "C" void add(const float* a, const float* b, float* out, long n) {
  for (long i = 0; i < n; ++i) out[i] = a[i] + b[i];
}
"""
add = ctypes.CDLL(load_inline("add", SOURCE, is_python_module=False, no_implicit_headers=True)).add


def custom_kernel(data):
    add(*(ctypes.c_void_p(tensor.data_ptr()) for tensor in data), ctypes.c_long(len(data[0])))
    return data[2]
