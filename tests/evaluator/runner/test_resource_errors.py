"""A kernel that asks for too much, told from a kernel with a mistake."""

import ast
import shutil
import subprocess

import pytest
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources, PTXASError

from hotlap_evaluator.compilers.context import CompilerError
from hotlap_evaluator.compilers.resource_errors import ShortageError, shortage

SHARED = "shared memory: needs 80,000, and the limit is 49,152"
PTXAS = "Entry function '{}' uses too much shared data (0x13880 bytes, 0xc000 max)"
TOO_BIG = OutOfResources(80000, 49152, "shared memory")
LAUNCH = "threads, blocks or shared memory"


def chained(error, *, cause=None, context=None, **attributes):
    error.__cause__, error.__context__ = cause, context
    vars(error).update(attributes)
    return error


def triton_error(source, message):
    return CompilationError(source, ast.parse("\n\nx").body[0], message)


def tilus_error(program, last_line):
    failure = f"Program\n=======\n\n  {program}\n\nTraceback\n=========\n\n{last_line}".replace("\n", "\n  ")
    return RuntimeError(f"No valid schedule found during building:\n\nThe first\n=====\n\n  {failure}")


SHORTAGES = [
    (TOO_BIG, SHARED),
    (OutOfResources(2048, 1024, "threads"), "threads: needs 2,048, and the limit is 1,024"),
    (
        PTXASError("`ptxas` stderr:\nptxas fatal   : (C7602) Insufficient registers (24) to compile"),
        "registers",
    ),
    (
        triton_error("def f():\n  x", "Input shapes should have M >= 1, N >= 1 and K >= 16"),
        "a supported tile",
    ),
    (chained(triton_error("", None), cause=ValueError("arange's range must be a power of 2")), "a supported"),
    (chained(RuntimeError("my kernel failed"), context=TOO_BIG), SHARED),
    (chained(RuntimeError("backend='inductor' raised:"), inner_exception=TOO_BIG), SHARED),
    (RuntimeError(f"No valid triton configs. OutOfResources: {TOO_BIG}"), SHARED),
    (CompilerError(f"k.cu(2): warning #177-D: unused\nptxas error   : {PTXAS.format('_Z' * 900)}"), SHARED),
    (Exception(f"ERROR_INTERNAL (6)\nnvJitLink error log: error   : {PTXAS.format('k')}"), SHARED),
    (RuntimeError("CUDA error: too many resources requested for launch"), "registers or threads"),
    (RuntimeError("CUDA error: invalid configuration argument"), LAUNCH),
    (RuntimeError("CUDA error: cudaErrorInvalidValue: invalid argument, in solve"), LAUNCH),
    (RuntimeError("Triton Error [CUDA]: invalid argument"), LAUNCH),
    (RuntimeError("CUDA_ERROR_INVALID_VALUE: invalid argument"), LAUNCH),
    (Exception("[1] Call to cuLaunchKernel results in CUDA_ERROR_INVALID_VALUE"), LAUNCH),
    (RuntimeError("Failed to set the allowed dynamic shared memory size to 262144"), "shared memory"),
    (ValueError("MMA tile K=8 must be divisible by 16"), "a supported tile"),
    (
        tilus_error("", "RuntimeError: dynamic shared memory bytes 80000 exceed the device limit 49152"),
        SHARED,
    ),
    (ShortageError("threads: too many"), "threads: too many"),
    (MemoryError(), "memory"),
]


@pytest.mark.parametrize(("error", "lacking"), SHORTAGES)
def test_a_shortage(error, lacking):
    assert shortage(error).startswith(lacking)


CIRCULAR = RuntimeError()
MISTAKES = [
    triton_error(f"def f():\n# {TOO_BIG}\n  tl.nothing()", "AttributeError('nothing')"),
    chained(NameError("name 'fallback' is not defined"), context=TOO_BIG),
    AttributeError("module 'driver' has no attribute 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES'"),
    RuntimeError("cannot open /submission/cudaErrorInvalidConfiguration.py"),
    RuntimeError(f'Traceback:\n  File "a.py", line 1\n    print("{TOO_BIG}")\nValueError: no'),
    CompilerError(f"a.cu(3): error: expected a ;\nptxas error   : {PTXAS.format('k')}"),
    tilus_error("assert cudaErrorInvalidValue", "TypeError: no"),
    RuntimeError("CUDA error: an illegal memory access was encountered"),
    Exception("[1] Call to cuMemcpyHtoD results in CUDA_ERROR_INVALID_VALUE"),
    ValueError("invalid argument"),
    chained(CIRCULAR, cause=CIRCULAR),
]


@pytest.mark.parametrize("error", MISTAKES)
def test_a_mistake(error):
    assert shortage(error) is None


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("body", "lacking"),
    [
        ("__shared__ volatile float s[20000]; *out = s[threadIdx.x];", SHARED),
        (f'static_assert(false, "{PTXAS.format("k")}");', None),
    ],
)
def test_what_nvcc_prints(body, lacking, tmp_path):
    (tmp_path / "k.cu").write_text(f"__global__ void k(float* out) {{\n{body}\n}}")
    ran = subprocess.run(
        ["nvcc", "-arch=sm_90", "-cubin", "k.cu"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "uses too much shared data" in ran.stderr
    assert shortage(CompilerError(ran.stderr)) == lacking
