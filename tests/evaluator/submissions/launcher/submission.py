"""Tries every way to launch as it loads, and then adds vectors with the PTX kernel."""

import gc
import struct
import threading
import weakref

import torch

import hotlap
from hotlap import f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from hotlap_evaluator.compilers.resource_errors import shortage

scale_add = hotlap.kernel("add.ptx", "scale_add")
scalars = hotlap.kernel("kernels.cu", "scalars")
fill = hotlap.kernel("kernels.cu", "fill", hotlap.f32)
fill_shorts = hotlap.kernel("kernels.cu", "fill", torch.int16)


def zeros(count, dtype=torch.float32):
    return torch.zeros(count, dtype=dtype, device="cuda")


def refusal(kernel, *arguments, **geometry):
    try:
        kernel(*arguments, **geometry)
    except Exception as error:
        return error
    raise AssertionError("It was launched.")


def numbers():
    values = [255, 65535, 2**32 - 1, 2**63, -128, -32768, -(2**31), -(2**63), 1.5, 1e300, True, 0.25]
    types = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, bool, f16]
    for arguments in (values, [kind(value) for kind, value in zip(types, values, strict=True)]):
        out = zeros(12, torch.float64)
        scalars(out, *arguments, grid=1, block=1)
        assert out.tolist() == values, out


def overloads_and_templates():
    whole = zeros(2, torch.int32)
    hotlap.kernel("kernels.cu", "convert", hotlap.f32, hotlap.i32)(zeros(2) + 2.5, whole, 2, elements=2)
    assert whole.tolist() == [2, 2]
    shorts = zeros(1000, torch.int16)
    fill_shorts(shorts, -3, 999, elements=999)
    assert shorts.tolist() == [-3] * 999 + [0]


def views_and_structs():
    whole = zeros(8)
    fill(whole[3:], 2, 4, elements=4)
    fill(whole[:0], 9, 0, elements=0)
    assert whole.tolist() == [0, 0, 0, 2, 2, 2, 2, 0]
    out, structs = zeros(1, torch.float64), hotlap.kernel("kernels.cu", "structs")
    given = (out, struct.pack("id", 3, 0.5), bytes(19999) + b"\x10")
    structs(*given, whole, None, grid=1)
    assert out.item() == 3 * 0.5 + 16 + 2 + 1
    assert "aligned to 16 bytes" in str(refusal(structs, *given, whole[1:], None, grid=1))
    assert "float32, not of float64" in str(refusal(fill, out, 1, 1, grid=1))


def geometry():
    out = zeros(7, torch.int32)
    hotlap.kernel("kernels.cu", "places")(out, grid=(2, 3, 4), block=(5, 6, 7))
    assert out.tolist() == [5040, 2, 3, 4, 5, 6, 7]
    hotlap.kernel("kernels.cu", "nothing")(grid=1)


def resources():
    out, staged = zeros(1, torch.int32), hotlap.kernel("kernels.cu", "staged")
    staged(out, 16000, grid=1, shared_bytes=64000)
    assert out.item() == 15999
    error = refusal(staged, out, 1, grid=1, shared_bytes=1 << 20)
    assert shortage(error).startswith("shared memory: needs 1,048,576, and the limit is"), error
    assert "CUDA_ERROR_INVALID_VALUE" in str(error.__cause__), error.__cause__
    error = refusal(hotlap.kernel("kernels.cu", "hungry"), zeros(120), grid=1, block=1024)
    assert "registers: needs 1,024" in shortage(error), error
    assert "CUDA_ERROR_" in str(error.__cause__), error.__cause__


def cubin():
    a, out = zeros(3) + 1, zeros(3)
    hotlap.kernel("add.cubin", "scale_add")(a, a, out, 3, f32(2), elements=3)
    assert out.tolist() == [3, 3, 3]


class Foreign:
    def __init__(self, tensor):
        self.tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__


def streams_and_lifetimes():
    stream, ones, out = torch.cuda.Stream(), zeros(1 << 20) + 1, zeros(1 << 20)
    foreign, pooled = Foreign(ones * 2), ones * 3
    watched, address = weakref.ref(foreign), pooled.data_ptr()
    scale_add(ones, ones, out, 1, 1, elements=1)  # a first launch may wait, and so may a first allocation
    spares = [torch.empty_like(ones) for _ in range(16)]
    del spares
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(2_000_000_000)
        scale_add(foreign, pooled, out, 1 << 20, 10, elements=1 << 20)
    del foreign, pooled
    others = [torch.empty_like(ones) for _ in range(16)]
    reused, waited = address in [other.data_ptr() for other in others], stream.query()
    gc.collect()
    assert watched() is not None
    assert not waited, "The launch waited, or went to another stream."
    assert not reused
    stream.synchronize()
    assert out.unique().tolist() == [23]


def graphs_and_threads():
    out, graph = zeros(4), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fill(out, 7, 4, elements=4)
    assert out.tolist() == [0] * 4
    graph.replay()
    assert out.tolist() == [7] * 4
    thread = threading.Thread(target=fill.bind(out, 8, 4, elements=4))
    thread.start()
    thread.join()
    assert out.tolist() == [8] * 4


for check in (
    numbers,
    overloads_and_templates,
    views_and_structs,
    geometry,
    resources,
    cubin,
    streams_and_lifetimes,
    graphs_and_threads,
):
    try:
        check()
        print(check.__name__, "ok")
    except Exception as error:  # so that one run shows them all
        print(check.__name__, "failed at line", error.__traceback__.tb_next.tb_lineno, repr(error))


def prepare(data):
    a, b, out = data
    return scale_add.bind(a, b, out, out.numel(), 1, elements=out.numel()), out


def custom_kernel(prepared):
    launch, out = prepared
    launch()
    return out
