import tilelang
import tilelang.language as T


@tilelang.jit
def add(a, b, out, block: int = 1024):
    n = T.dynamic("n")  # one compile serves every size
    a: T.Tensor[[n], T.float32]
    b: T.Tensor[[n], T.float32]
    out: T.Tensor[[n], T.float32]
    with T.Kernel(T.ceildiv(n, block)) as index:
        for i in T.Parallel(block):
            out[index * block + i] = a[index * block + i] + b[index * block + i]


def custom_kernel(data):
    a, b, out = data
    add(a, b, out)
    return out
