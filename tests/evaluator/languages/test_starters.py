"""Starters made from a problem's `solve`."""

import pytest

from hotlap_evaluator.problems import load_problem
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.report import Mode, Verdict
from hotlap_protocol.signature import ELEMENT_TYPES, SCALAR_TYPES
from hotlap_protocol.starters.generated import generated_starters, starters_of
from tests.evaluator.building import (
    CPU,
    HOPPER,
    bundle,
    libraries,
    needs_gcc,
    needs_max,
    needs_mojo,
    needs_nvcc,
)
from tests.evaluator.support import small_vectoradd, with_manifest

POINTERS = {kind: spelled for spelled, kind in ELEMENT_TYPES.items()}
NUMBERS = {kind: spelled for spelled, kind in SCALAR_TYPES.items()}
EVERY_TYPE = "void solve({}, {}, float* out, float* new, int in, int var, cudaStream_t stream)".format(
    ", ".join(f"const {spelled}* to_{kind}" for kind, spelled in POINTERS.items()),
    ", ".join(f"{spelled} a_{kind}" for kind, spelled in NUMBERS.items()),
)


def bare(starters=(), **changes):
    files = bundle(dict.fromkeys(starters, ""))
    return with_manifest(small_vectoradd(), **changes).model_copy(update={"starters": files})


@pytest.mark.parametrize(
    ("problem", "made"),
    [
        (bare(), ["solve.c", "solve.cpp", "solve.cu", "solve_cpu.mojo", "solve_gpu.mojo"]),
        (bare(hardware=("H100",)), ["solve.cu", "solve_gpu.mojo"]),
        (bare(hardware=("cpu",), languages=("c", "cuda")), ["solve.c"]),
        (bare(["mine/k.cu", "a.mojo", "b.py"]), ["solve.c", "solve.cpp"]),
        (bare(solve=None), []),
        (load_problem("vectoradd"), []),
    ],
)
def test_they_fill_the_gaps(problem, made):
    assert list(generated_starters(problem).contents) == made
    assert starters_of(problem).contents.keys() == {*made, *problem.starters.contents}


@pytest.mark.parametrize(
    ("path", "target"),
    [
        pytest.param("solve.c", CPU, marks=needs_gcc),
        pytest.param("solve.cpp", CPU, marks=needs_gcc),
        pytest.param("solve.cu", HOPPER, marks=[needs_nvcc, pytest.mark.extras]),
        pytest.param("solve_cpu.mojo", CPU, marks=[needs_mojo, pytest.mark.extras]),
        pytest.param("solve_gpu.mojo", HOPPER, marks=[needs_max, pytest.mark.extras]),
    ],
)
def test_they_compile_with_every_type(cpu, path, target):
    problem = bare(solve=EVERY_TYPE)
    starter = Bundle.of({path: generated_starters(problem).contents[path]})
    assert libraries(cpu.builder.build(problem, starter, target))


@needs_gcc
def test_one_runs_and_is_wrong_until_it_is_filled_in(cpu, judge):
    text = generated_starters(bare()).contents["solve.c"].decode()
    assert judge({"solve.c": text}, mode=Mode.TEST).verdict is Verdict.WRONG_ANSWER
    filled = text.replace("// Write the result to out.", "while (n--) out[n] = a[n] + b[n];")
    assert judge({"solve.c": filled}, mode=Mode.TEST).verdict is Verdict.PASSED
