from cupyx import jit

import hotlap

BLOCK = 256


@jit.rawkernel()
def add(a, b, out):
    i = jit.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


def prepare(data):
    return hotlap.native(data)


def custom_kernel(arrays):
    a, b, out = arrays
    add[(out.size + BLOCK - 1) // BLOCK, BLOCK](a, b, out)
    return out
