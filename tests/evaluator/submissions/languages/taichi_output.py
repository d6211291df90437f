import taichi as ti

ti.init(arch=ti.gpu)


@ti.kernel
def add(a: ti.types.ndarray(), b: ti.types.ndarray(), out: ti.types.ndarray()):
    for i in out:
        out[i] = a[i] + b[i]


def prepare(data):
    a, b, _ = data
    return a, b, ti.ndarray(ti.f32, a.shape[0])


def custom_kernel(arrays):
    add(*arrays)
    return arrays[2]
