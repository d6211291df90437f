from cutlass import cute

import hotlap

BLOCK = 256


@cute.kernel
def add(a: cute.Tensor, b: cute.Tensor, out: cute.Tensor):
    i = cute.arch.block_idx()[0] * BLOCK + cute.arch.thread_idx()[0]
    if i < cute.size(out):
        out[i] = a[i] + b[i]


@cute.jit
def launch(a: cute.Tensor, b: cute.Tensor, out: cute.Tensor):
    add(a, b, out).launch(grid=(cute.ceil_div(cute.size(out), BLOCK), 1, 1), block=(BLOCK, 1, 1))


def prepare(data):
    tensors = hotlap.native(data)
    return cute.compile(launch, *tensors), tensors, data[2]


def custom_kernel(prepared):
    compiled, tensors, out = prepared
    compiled(*tensors)
    return out
