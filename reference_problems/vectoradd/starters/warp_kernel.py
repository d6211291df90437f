import warp as wp

import hotlap


@wp.kernel(enable_backward=False)
def add(a: wp.array(dtype=float), b: wp.array(dtype=float), out: wp.array(dtype=float)):
    i = wp.tid()
    out[i] = a[i] + b[i]


def prepare(data):
    return hotlap.native(data)


def custom_kernel(arrays):
    a, b, out = arrays
    wp.launch(add, dim=out.size, inputs=[a, b], outputs=[out])
    return out
