"""All but the last two tests need nvcc and no GPU."""

import ctypes
import struct
import subprocess
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

import hotlap
from hotlap import bf16, f16, f32, f64, i8, i32, i64, u8, u32, u64
from hotlap.launcher import KernelError
from hotlap.launcher import bare as bare_cuda
from hotlap.launcher.arguments import Arguments
from hotlap.launcher.geometry import geometry
from hotlap.launcher.pending_buffers import PendingBuffers
from hotlap_evaluator.build import Builder
from hotlap_evaluator.compilers.context import CompileContext, CompilerError
from hotlap_evaluator.compilers.resource_errors import shortage
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import Config, ConfigError, LaunchConfig
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.building import HOPPER, needs_nvcc, starter
from tests.evaluator.support import SUBMISSIONS, small_vectoradd

pytestmark = needs_nvcc

FOLDER = SUBMISSIONS / "launcher"
FILES = {name: (FOLDER / name).read_bytes() for name in ("kernels.cu", "more/declared.cuh", "add.ptx")}


def cubin_of_the_ptx(architecture, folder, *flags):
    command = ["nvcc", "-cubin", f"-arch={architecture}", FOLDER / "add.ptx", "-o", folder / "made.cubin"]
    subprocess.run([*command, *flags], check=True)
    return (folder / "made.cubin").read_bytes()


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """As in a sandbox, but in folders of its own."""
    root = tmp_path_factory.mktemp("launcher")
    cubin = cubin_of_the_ptx("sm_90", root)
    files = FILES | {
        'my "kérnel", $1.cu': b"__global__ void odd(int* out) {}",
        "add.cubin": cubin,
        "old.cubin": cubin_of_the_ptx("sm_80", root),
        "linkable.cubin": cubin_of_the_ptx("sm_90", root, "-rdc=true"),
        "cut.cubin": cubin[:900],
        "wrong.ptx": FILES["add.ptx"].replace(b"mov.u32 %r1", b"move.u32 %r1"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for module in (
            "hotlap_evaluator.compilers.context",
            "hotlap_evaluator.compilers.flags",
            "hotlap.launcher.modules",
        ):
            patch.setattr(f"{module}.SUBMISSION_FOLDER", root / "submission")
        for name in ("ARTIFACT_FOLDER", "_UNFINISHED", "WARNINGS_FILE"):
            patch.setattr(f"hotlap_evaluator.compilers.context.{name}", root / name)
        patch.setattr(CompileContext, "_current", None)
        yield CompileContext.open(Bundle.of(files), Bundle(files=()), HOPPER)


@pytest.fixture
def find(context):
    return lambda name, *types, file="kernels.cu": hotlap.kernel(file, name, *types).signature


class OnGpu:
    def __init__(self, dtype="float32", address=0x7000_0000):
        self.__cuda_array_interface__ = {"data": (address, False), "typestr": np.dtype(dtype).str}


def received(signature, *values):
    """What the driver reads through the pointers that it is given."""
    arguments = Arguments(signature, values)
    pointers = (ctypes.c_void_p * len(values)).from_address(arguments.address)
    sizes = [parameter.size for parameter in signature.parameters]
    return b"".join(map(ctypes.string_at, pointers, sizes))


@pytest.mark.parametrize(
    ("name", "types", "found"),
    [
        ("nothing", (), "nothing()"),
        ("convert", (f32, i32), "convert(float const* from, int* to, int n)"),
        ("convert", (torch.int32, "f32"), "convert(int const* from, float* to, int n)"),
        ("convert", ("int", "float32", i32), "convert(int const* from, float* to, int n)"),
        ("_Z7convertPKiPfi", (), "convert(int const* from, float* to, int n)"),
        (
            "structs",
            (),
            "shapes::structs(double* out, Pair pair, Large large, float4 const* wide, void* any)",
        ),
        ("scalars", (f64,), "scalars(double* out, unsigned char a, unsigned short b, unsigned int c,"),
        ("fill", (i64, 2), "fill<long long, 2>(long long* out,"),
        ("fill", (f32,), "fill<float, 1>(float* out,"),
        ("fill", (bf16, "4"), "fill<__nv_bfloat16, 4>(__nv_bfloat16* out,"),
    ],
)
def test_kernels_by_name_and_types(find, name, types, found):
    assert str(find(name, *types)).startswith(found)


def test_a_file_name_that_a_shell_would_mangle(find):
    assert str(find("odd", file='my "kérnel", $1.cu')) == "odd(int* out)"


def test_a_miss_lists_what_there_is(find):
    with pytest.raises(
        KernelError, match=r"no kernel ad\. It has: convert\(float const\* from.*; the template shifted"
    ):
        find("ad")
    with pytest.raises(KernelError, match=r"several kernels convert\..*convert\(float.*; convert\(int"):
        find("convert")
    with pytest.raises(KernelError, match=r"no kernel convert for f64\. It has: convert\(float"):
        find("convert", f64)
    with pytest.raises(KernelError, match="shifted<> does not compile: give"):
        find("shifted")
    with pytest.raises(KernelError, match=r"It has: scale_add\(\.u64 param_0,"):
        find("commented", file="add.ptx")
    with pytest.raises(TypeError, match=r"not 1\.5"):
        find("fill", 1.5)


def test_mistakes_name_the_file_and_line(find):
    line = FILES["kernels.cu"].splitlines().index(b"  *out <<= 1;") + 1
    with pytest.raises(CompilerError) as raised:
        find("shifted", f32)
    assert f"kernels.cu({line}): error" in raised.value.first_error
    with pytest.raises(CompilerError, match=r"wrong\.ptx, line 14; error"):
        find("scale_add", file="wrong.ptx")
    with pytest.raises(CompilerError, match=r"old\.cubin is compiled for sm_80, and the GPU is sm_90"):
        find("scale_add", file="old.cubin")
    with pytest.raises(CompilerError, match=r"cut\.cubin cannot be loaded: it is damaged"):
        find("scale_add", file="cut.cubin")
    with pytest.raises(CompilerError, match="its code is relocatable"):
        find("scale_add", file="linkable.cubin")


NUMBERS = (255, 65535, 2**32 - 1, 2**64 - 1, -128, -32768, -(2**31), -(2**63), 1.5, 1e300, True, 0.25)


def test_numbers_take_their_parameters_types(find):
    expected = struct.pack("<QBHIQbhiqfd?e", 0x7000_0000, *NUMBERS)
    assert received(find("scalars"), OnGpu("float64"), *NUMBERS) == expected
    mixed = (u8(255), np.int64(65535), u32(2**32 - 1), *NUMBERS[3:8], f32(1.5), 10**300, np.True_, f16(0.25))
    assert received(find("scalars"), u64(0x7000_0000), *mixed) == expected


@pytest.mark.parametrize("value", [1.0, -0.1, 1.00390625, 1.01171875, 3e38, float("inf")])
def test_bfloat16_rounds_as_torch_does(value):
    assert bf16(value).packed == torch.tensor(value).bfloat16().view(torch.int16).numpy().tobytes()


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, "a", "Argument 1 of scalars, `double* out`, takes a GPU tensor of f64, not the string 'a'."),
        (0, 4096, "takes a GPU tensor of f64, not 4096"),
        (0, OnGpu("float32"), "takes a tensor of float64, not of float32"),
        (0, torch.zeros(1), "takes a tensor on the GPU, not one on cpu"),
        (0, np.zeros(1), "not a value of type ndarray"),
        (1, 256, "Argument 2 of scalars, `unsigned char a`, holds 0 to 255, not 256."),
        (4, -1, "holds 0 to 18446744073709551615, not -1"),
        (5, 128, "holds -128 to 127, not 128"),
        (7, "7", "`int g`, takes a number of type i32, not the string '7'"),
        (7, 1.0, "takes an integer, not 1.0"),
        (7, u32(1), "takes a number of type i32, not u32(1)"),
        (7, None, "takes a number of type i32, not None"),
        (8, OnGpu(), "`long h`, takes a number of type i64"),
        (9, 1e39, "cannot hold 1e+39"),
        (9, f64(1), "takes a number of type f32, not f64(1)"),
        (10, 1 << 2000, "cannot hold an integer of 2001 bits"),
        (11, 2, "holds 0 to 1, not 2"),
    ],
    ids=range(17),
)
def test_what_cannot_be_passed_is_refused_by_name(find, place, value, message):
    values = [OnGpu("float64"), *NUMBERS]
    values[place] = value
    with pytest.raises((TypeError, OverflowError)) as raised:
        Arguments(find("scalars"), values)
    assert message in str(raised.value)


def test_typed_arguments_check_their_values():
    with pytest.raises(OverflowError, match=r"hotlap\.i8 holds -128 to 127, not 200"):
        i8(200)
    with pytest.raises(TypeError, match=r"hotlap\.f32 takes a number, not the string 'x'"):
        f32("x")


def test_structs_views_and_counts(find):
    structs, out, pair = find("structs"), OnGpu("float64", 8), struct.pack("id", 3, 0.5)
    passed = received(structs, out, pair, bytes(20000), OnGpu("int8", 32), None)
    assert passed == struct.pack("<Q16s20000xQQ", 8, pair, 32, 0)
    with pytest.raises(TypeError, match="`Pair pair`, takes 16 bytes, not 12"):
        received(structs, out, pair[:12], bytes(20000), OnGpu(), None)
    with pytest.raises(ValueError, match="aligned to 16 bytes, and this view's is 4 off"):
        received(structs, out, pair, bytes(20000), OnGpu(address=36), None)
    with pytest.raises(TypeError, match=r"places\(int\* out\) takes 1 arguments, not 2"):
        received(find("places"), out, 1)


def test_ptx_and_cubins_are_checked_as_far_as_they_tell(find):
    ptx, cubin = find("scale_add", file="add.ptx"), find("scale_add", file="add.cubin")
    buffers = [OnGpu(address=8)] * 3
    expected = struct.pack("<3Qif", 8, 8, 8, -1, 2)
    assert received(ptx, *buffers, -1, 2) == received(cubin, *buffers, 2**32 - 1, 2.0) == expected
    for signature in (ptx, cubin):
        for wrong in (i64(1), 2**32, OnGpu()):
            with pytest.raises((TypeError, OverflowError), match="Argument 4 of scale_add"):
                received(signature, *buffers, wrong, 2.0)
    with pytest.raises(TypeError, match="takes an integer of 4 bytes, not f32"):
        received(ptx, *buffers, f32(1), 2.0)


def test_geometry(find):
    def shape(signature, elements=None, grid=None, block=None):
        found = geometry(signature, elements, grid, block, 0)
        return found.grid, found.block

    places, bounded, fixed = find("places"), find("fill", f32), find("scale_add", file="add.cubin")
    assert shape(places, 257) == ((2, 1, 1), (256, 1, 1))
    assert shape(bounded, 257) == ((3, 1, 1), (128, 1, 1))
    assert shape(fixed, 257) == ((5, 1, 1), (64, 1, 1))
    assert shape(places, grid=[2, 3], block=(4, 5, np.int64(6))) == ((2, 3, 1), (4, 5, 6))
    for wrong in ({}, {"elements": 1, "grid": 1}, {"grid": 1.0}, {"grid": (1,) * 4}, {"elements": -1}):
        with pytest.raises((TypeError, ValueError), match=r"elements|grid"):
            shape(places, **wrong)
    with pytest.raises(RuntimeError) as raised:
        shape(bounded, 1, block=256)
    assert shortage(raised.value) == "threads: needs 256, and the limit is 128"


def test_buffers_live_until_their_launches_have_finished():
    class Fence:
        passed = False

        def query(self):
            return self.passed

    fences = []
    keeper = PendingBuffers(lambda: fences.append(Fence()) or fences[-1])

    def launch(size=1):
        buffer = OnGpu()
        keeper.hold({id(buffer): (buffer, size)})
        return weakref.ref(buffer)

    steady = {1: (OnGpu(), 8 << 30)}
    for _ in range(100):
        keeper.hold(steady)
    assert not fences
    watched = [launch() for _ in range(200)]
    assert all(buffer() for buffer in watched)
    fences[0].passed = fences[1].passed = True
    keeper.hold({})
    assert [bool(buffer()) for buffer in watched] == [False] * 64 + [True] * 136


def test_the_kernel_of_a_bare_submission(context):
    def bare(*files, **launch):
        bundle = Bundle.of({name: FILES[name] for name in files})
        config = Config(launch=LaunchConfig(**launch), parameters={"STEP": 2})
        return bare_cuda.find_kernel(replace(context, submission=bundle, config=config))

    assert bare("add.ptx").signature.name == "scale_add"
    kernel = bare(*FILES, kernel="fill", types=("i64", "STEP"))
    assert (kernel.signature.title, bare_cuda.argument_names(kernel)) == (
        "fill<long long, 2>",
        ["out", "value", "n"],
    )
    with pytest.raises(ConfigError, match=r"launch\.kernel: there are several.*add\.ptx has: scale_add"):
        bare(*FILES)
    with pytest.raises(ConfigError, match=r"launch\.types: kernels\.cu has several kernels convert"):
        bare(*FILES, kernel="convert")


@pytest.mark.parametrize(("name", "cubins"), [("launcher", 2), ("bare_cuda", 1)])
def test_starters_are_compiled_in_the_build_stage(bwrap, name, cubins):
    with Builder(bwrap) as builder:
        build = builder.build(small_vectoradd(), starter(name), HOPPER)
    assert (build.failure, build.log) == (None, "")
    assert sum(path.endswith(".cubin") for path in build.artifact.contents) == cubins


@pytest.mark.parametrize("name", ["launcher", "bare_cuda"])
def test_starters_on_a_gpu(gpu, name):
    report = gpu.evaluate(small_vectoradd(), starter(name), Mode.RANKED)
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("cuda",)), report.message
    assert not report.cases[-1].timing.host_time_counted


def test_every_way_to_launch_on_a_gpu(gpu, tmp_path):
    cubin = cubin_of_the_ptx(gpu.device.architecture, tmp_path)
    files = FILES | {"add.cubin": cubin, "submission.py": (FOLDER / "submission.py").read_bytes()}
    report = gpu.evaluate(small_vectoradd(), Bundle.of(files), Mode.BENCHMARK)
    assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"
    assert report.log.count(" ok") == 8, report.log
    assert not report.cases[-1].timing.host_time_counted
