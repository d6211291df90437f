import hotlap

add = hotlap.kernel("add.cu", "add", hotlap.f32)


def custom_kernel(data):
    a, b, out = data
    add(a, b, out, out.numel(), elements=out.numel())
    return out
