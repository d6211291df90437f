"""Native code beside a Python entry: `hotlap.load`, and torch's `load_inline` and `load`."""

import pytest
import torch

from hotlap_evaluator.build import Builder
from hotlap_evaluator.compilers.origins import trace_back
from hotlap_protocol.report import Mode, PhaseName, Verdict
from tests.evaluator.building import (
    ADD,
    CPU,
    HOPPER,
    bundle,
    libraries,
    needs_gcc,
    needs_nvcc,
    starter,
    without_compilers,
)
from tests.evaluator.support import small_vectoradd, source

pytestmark = needs_gcc

KERNELS = """#include <cstdint>
using real = float;
extern "C" double mix(float a, double b, int8_t small, uint64_t wide, bool flag) {
  return a + b + small + wide + flag + OFFSET;
}
real first(const real* x) { return *x; }
int bits(const uint16_t* x) { return *x; }
int twice(int x) { return 2 * x; }
float twice(float x) { return 2 * x; }
[[gnu::used]] static void hidden() {}
"""


@pytest.fixture(scope="module")
def builder(bwrap):
    with Builder(bwrap) as running:
        yield running


def run_without_compilers(evaluator, submission, mode=Mode.TEST):
    build = evaluator.builder.build(small_vectoradd(), submission, evaluator.device.target)
    report = evaluator.evaluate(small_vectoradd(), without_compilers(submission), mode, build=build)
    assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"
    return report


def test_functions_take_tensors_and_numbers(cpu):
    files = {
        "submission.py": source("calls_native_files"),
        "src/Kernels.cpp": KERNELS,
        "add.c": ADD.replace("solve", "add"),
        "hotlap.toml": "[parameters]\nOFFSET = 0",
    }
    run_without_compilers(cpu, bundle(files))


def test_cuda_beside_python_starter(gpu):
    report = run_without_compilers(gpu, starter("cuda_with_python"), Mode.RANKED)
    assert not report.cases[-1].timing.host_time_counted


def test_inline_cuda_is_built_ahead(gpu):
    run_without_compilers(gpu, bundle({"submission.py": starter("inline_cuda.py").files[0].content.decode()}))


def test_named_files_are_built_without_importing_the_entry(builder):
    entry = """import hotlap as h
raise RuntimeError("needs a GPU")
def prepare(data):
    if data:
        h.load("for_another_machine.c")
    h.load("k.c")
"""
    files = {"submission.py": entry, "k.c": ADD, "for_another_machine.c": "#error", "unused.c": "#error"}
    assert len(libraries(builder.build(small_vectoradd(), bundle(files), CPU))) == 1


def test_an_entry_may_write_a_header_first(builder):
    entry = "import hotlap\nopen('width.h', 'w').write('int width = 4;')\nhotlap.load('k.c')"
    files = {"submission.py": entry, "k.c": '#include "width.h"'}
    assert len(libraries(builder.build(small_vectoradd(), bundle(files), CPU))) == 1


def test_a_mistake_in_a_named_file_fails_the_build(builder):
    files = {"submission.py": "from hotlap import load\nload('k.c')", "k.c": "\n\nint x = ;"}
    report = builder.build(small_vectoradd(), bundle(files), CPU).failure
    assert report.verdict is Verdict.COMPILE_ERROR
    assert report.message.startswith("In the build phase: k.c:3:9: error:")


def test_the_runner_compiles_what_is_missing(cpu, judge):
    entry = "import hotlap\ndef custom_kernel(data):\n    hotlap.load(f'k{len(data)}.c')"
    report = judge({"submission.py": entry, "k3.c": "\nint x = ;"}, mode=Mode.TEST)
    assert (report.verdict, report.failed_phase) == (Verdict.COMPILE_ERROR, PhaseName.COMPILE)
    assert "k3.c:2:9: error:" in report.message


def test_extensions_are_built_ahead(cpu):
    entry = """import ctypes
from torch.utils.cpp_extension import load, load_inline
for value in (1, 2):  # torch gives the second another name
    text = f'extern "C" int value() {{ return {value}; }}'
    path = load_inline("same", text, is_python_module=False, no_implicit_headers=True, verbose=True)
    assert ctypes.CDLL(path).value() == value
add = ctypes.CDLL(load("add", ["add.cpp"], extra_cflags=["-DFOR_TORCH"], is_python_module=False)).solve
def custom_kernel(data):
    add(*(ctypes.c_void_p(tensor.data_ptr()) for tensor in data), ctypes.c_long(len(data[0])), None)
    return data[2]
"""
    only_for_torch = f'#ifndef FOR_TORCH\n#error\n#endif\nextern "C" {ADD}'
    run_without_compilers(cpu, bundle({"submission.py": entry, "add.cpp": only_for_torch}))


def test_a_mistake_in_an_inline_source_names_its_line_in_python(builder):
    entry = '''import torch
from torch.utils.cpp_extension import load_inline
assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
SOURCE = f"""
int width() {{
  int doubled = 2 * nothing + {4};
  return doubled;
}}"""
load_inline("broken", ["// first", "// second", SOURCE], no_implicit_headers=True)
'''
    report = builder.build(small_vectoradd(), bundle({"my kernel.py": entry}), HOPPER).failure
    assert (report.verdict, report.failed_phase) == (Verdict.COMPILE_ERROR, PhaseName.BUILD)
    assert report.message.startswith("In the build phase: my kernel.py:6:21: error:")
    assert "    6 |   int doubled" in report.log
    assert "ninja" not in report.log


def test_tracing_back_repeated_lines_and_lines_of_torchs_own():
    own = 'A = """\nvoid first() {\n  x += 1;\n}\nvoid second() {\n  x += 1;\n}"""\n'
    generated = "#include <torch/types.h>\n" * 30 + own.split('"""')[1]
    printed = "/t/cuda.cu(36): error: x\n/t/cuda.cu(33): error: x\n/t/cuda.cu:1:10: error: y\n"
    assert trace_back(printed, {"/t/cuda.cu": generated}, {"k.py": own}) == (
        "k.py(6): error: x\nk.py(3): error: x\ncuda.cu:1:10: error: y\n"
    )


@needs_nvcc
@pytest.mark.extras
@pytest.mark.parametrize("name", ["solve.cu", "cuda_with_python", "inline_cuda.py"])
def test_cuda_starters_build_with_no_gpu(name, builder):
    if name == "inline_cuda.py" and torch.version.cuda is None:
        pytest.skip("needs a CUDA build of torch")
    assert len(libraries(builder.build(small_vectoradd(), starter(name), HOPPER))) == 1
