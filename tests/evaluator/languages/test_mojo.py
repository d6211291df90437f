import pytest

from hotlap_evaluator.build import Builder
from hotlap_evaluator.compilers.mojo_exports import exported_functions
from hotlap_evaluator.languages import adapters
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.building import (
    CPU,
    HOPPER,
    bundle,
    libraries,
    needs_max,
    needs_mojo,
    starter,
    without_compilers,
)
from tests.evaluator.support import small_vectoradd

GPU_STARTERS = ["solve_gpu.mojo", "mojo_with_python"]
FIERY = "my kernéls.\N{FIRE}"

SCALED = """from std.sys.defines import get_defined_bool, get_defined_int
from std.sys.info import CompilationTarget
from tools.sums import total

comptime Floats = Pointer[Float32, MutAnyOrigin]

@export
def add(a: Floats, b: Floats, result: Floats, n: Int32, scale: Float32) abi("C") -> Int32:
    for i in range(Int(n)):
        result[unsafe_offset=i] = total(a[unsafe_offset=i], b[unsafe_offset=i]) * scale
    return Int32(get_defined_int["TILE"]() + get_defined_int["FROM_FLAG"]() + Int(get_defined_bool["ON"]()))

@export
def beyond_baseline() abi("C") -> Bool:
    return CompilationTarget._has_feature["aes"]()
"""
CALLER = f"""import hotlap
kernels = hotlap.load("{FIERY}")

def custom_kernel(data):
    a, b, out = data
    assert kernels.add(a, b, out, out.numel(), scale=1) == 41 and not kernels.beyond_baseline()
    return out
"""
EXTENSION = """from std.os import abort
from std.python import PythonObject
from std.python.bindings import PythonModuleBuilder
from std.sys.defines import get_defined_int

def tile(x: PythonObject) raises -> PythonObject:
    return Int(py=x) * get_defined_int["TILE"]()

@export
def PyInit_tiles() abi("C") -> PythonObject:
    try:
        var module = PythonModuleBuilder("tiles")
        module.def_function[tile]("tile")
        return module.finalize()
    except error:
        abort(String(error))
"""


@pytest.fixture(scope="module")
def build(bwrap):
    with Builder(bwrap) as builder:
        yield lambda submission, target=CPU: builder.build(small_vectoradd(), submission, target)


def beside_python(*flags):
    toml = f"[parameters]\nTILE = 32\nON = true\n[build]\nmojo_flags = {['-D', 'FROM_FLAG=8', *flags]}"
    total = "def total(a: Float32, b: Float32) -> Float32:\n    return a + b\n"
    files = {FIERY: SCALED, "tools/__init__.mojo": "", "tools/sums.\N{FIRE}": total, "hotlap.toml": toml}
    return files | {"submission.py": CALLER}


@needs_mojo
def test_the_cpu_starter(cpu):
    report = cpu.evaluate(small_vectoradd(), starter("solve_cpu.mojo"), Mode.TEST)
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("mojo",)), report.message
    assert (report.log, report.environment.versions["mojo"]) == ("", adapters()["mojo"].version())


@needs_mojo
def test_files_beside_python_with_parameters_and_flags(cpu):
    report = cpu.evaluate(small_vectoradd(), without_compilers(bundle(beside_python())), Mode.TEST)
    assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"


@needs_mojo
def test_a_mistake_names_the_file_and_line(build):
    solve = starter("solve_cpu.mojo").files[0].content.decode()
    files = {FIERY: solve.replace("n % WIDTH", "n % WIDHT"), "unused.mojo": ""}
    failure = build(bundle(files)).failure
    assert failure.verdict is Verdict.COMPILE_ERROR
    assert f"phase: {FIERY}:9:25: error: use of unknown declaration 'WIDHT'" in failure.message
    assert "None of a.mojo, b.mojo has" in build(bundle({"a.mojo": "", "b.mojo": ""})).failure.message


def test_the_types_of_exported_functions(tmp_path):
    (source := tmp_path / "k.mojo").write_text(
        '''comptime Halves = Pointer[
    mut=True, Scalar[DType.float16], MutAnyOrigin
]
"""
@export
def documented(): ...
"""
@export("scale")  # its name in C
def scale_halves(
    values: Halves,  # in place
    count: UInt32,
    by: Float64,
    spare: OptionalPointer[NoneType, MutAnyOrigin],
    stream: Int,
) abi("C") -> Int:
    return 0

def private(x: Int): ...

@export
def odd(size: MySize) abi("C"):
    pass
'''
    )
    scale, odd = exported_functions(source)
    assert (scale.symbol, scale.place, scale.result.type) == ("scale", f"{source}:9", "int64")
    assert [(slot.name, slot.type, slot.pointer) for slot in scale.parameters] == [
        ("values", "float16", True),
        ("count", "uint32", False),
        ("by", "float64", False),
        ("spare", "void", True),
        ("stream", "stream", True),
    ]
    assert (odd.parameters, odd.result.type) == (None, "void")


@pytest.mark.extras
@needs_mojo
@pytest.mark.parametrize("file", ["tiles.mojo", "tiles/__init__.mojo"])
def test_an_extension_module_is_built_ahead(cpu, file):
    entry = "import mojo.importer, tiles\nprint(tiles.tile(2))\ncustom_kernel = lambda d: d[0] + d[1]"
    files = {"submission.py": entry, file: EXTENSION, "hotlap.toml": "[parameters]\nTILE = 32"}
    report = cpu.evaluate(small_vectoradd(), without_compilers(bundle(files)), Mode.TEST)
    assert (report.verdict, report.log) == (Verdict.PASSED, "64"), report.message


@pytest.mark.extras
@needs_mojo
def test_native_means_this_very_cpu(cpu):
    files = beside_python("--target-cpu=native") | {"submission.py": CALLER.replace("and not", "and")}
    report = cpu.evaluate(small_vectoradd(), bundle(files), Mode.TEST)
    assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"


@pytest.mark.extras
@needs_mojo
def test_host_code_is_refused_for_a_gpu(build):
    assert "GPU memory" in build(starter("solve_cpu.mojo"), HOPPER).failure.message


@pytest.mark.extras
@needs_max
@pytest.mark.parametrize("name", GPU_STARTERS)
def test_gpu_starters_build_with_no_gpu(build, name):
    built = build(starter(name), HOPPER)
    (library,) = libraries(built)
    assert (b".target sm_90" in library.content, built.log) == (True, "")


@pytest.mark.extras
@needs_max
@pytest.mark.parametrize("name", GPU_STARTERS)
def test_gpu_starters_do_not_wait(gpu, name):
    report = gpu.evaluate(small_vectoradd(), starter(name), Mode.RANKED)
    assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"
    assert not report.cases[-1].timing.host_time_counted
