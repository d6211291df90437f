import taichi as ti

Vector = ti.types.ndarray(dtype=ti.f32, ndim=1)


@ti.kernel  # Hotlap has called ti.init for the device
def add(a: Vector, b: Vector, out: Vector):
    for i in out:
        out[i] = a[i] + b[i]


def custom_kernel(data):
    a, b, out = data
    add(a, b, out)
    return out
