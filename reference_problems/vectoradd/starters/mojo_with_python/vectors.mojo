from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.ffi import _Global
from std.math import ceildiv
from std.os import abort
from std.sys.defines import get_defined_int

comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime BLOCK = get_defined_int["BLOCK"]()


def add_kernel(a: Floats, b: Floats, result: Floats, n: Int64):
    var i = global_idx.x
    if i < Int(n):
        result[unsafe_offset=i] = a[unsafe_offset=i] + b[unsafe_offset=i]


def new_context() -> DeviceContext:
    try:
        return DeviceContext()
    except error:
        abort(String(error))


# A context waits for the GPU when it is destroyed, so one serves all calls.
comptime CONTEXT = _Global["context", new_context]


@export
def add(a: Floats, b: Floats, result: Floats, n: Int64) abi("C"):
    try:
        CONTEXT.get_or_create_ptr()[].enqueue_function[add_kernel](
            a, b, result, n, grid_dim=ceildiv(Int(n), BLOCK), block_dim=BLOCK
        )
    except error:
        abort(String(error))
