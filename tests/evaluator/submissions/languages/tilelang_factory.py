import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[2])
def add(N, block=256):
    @T.prim_func
    def kernel(a: T.Tensor((N,), "float32"), b: T.Tensor((N,), "float32"), out: T.Tensor((N,), "float32")):
        with T.Kernel(T.ceildiv(N, block)) as index:
            for i in T.Parallel(block):
                out[index * block + i] = a[index * block + i] + b[index * block + i]

    return kernel
