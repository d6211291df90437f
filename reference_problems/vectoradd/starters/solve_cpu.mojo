from std.sys import simd_width_of

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime WIDTH = simd_width_of[DType.float32]()


@export
def solve(a: Floats, b: Floats, result: Floats, n: Int, stream: Int) abi("C"):
    var whole = n - n % WIDTH
    for i in range(0, whole, WIDTH):
        result.unsafe_store(i, a.unsafe_load[width=WIDTH](i) + b.unsafe_load[width=WIDTH](i))
    for i in range(whole, n):
        result[unsafe_offset=i] = a[unsafe_offset=i] + b[unsafe_offset=i]
