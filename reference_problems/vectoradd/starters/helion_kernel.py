import helion
import helion.language as hl


@helion.kernel(config=helion.Config(block_sizes=[1024], num_warps=4), static_shapes=False)
def add(a, b, out):
    for tile in hl.tile(out.size(0)):
        out[tile] = a[tile] + b[tile]
    return out


def custom_kernel(data):
    return add(*data)
