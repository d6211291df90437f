import warp as wp

import hotlap

prepare = hotlap.native


@wp.kernel(enable_backward=False)
def add(a: wp.array(dtype=float), b: wp.array(dtype=float), out: wp.array(dtype=float)):
    i = wp.tid()
    out[i] = a[i] + b[i]


def custom_kernel(arrays):
    a, b, _ = arrays
    out = wp.empty_like(a)
    wp.launch(add, dim=a.size, inputs=[a, b, out])
    return out
