"""Each Python language through the real evaluator: tested on the CPU, and ranked where there is a GPU."""

import re
import shutil
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

from hotlap_evaluator.languages import installed_languages
from hotlap_evaluator.problems import load_problem, reference_folder
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.support import HERE, source

STARTERS = reference_folder() / "vectoradd" / "starters"
LANGUAGES = {
    "torch_compile": "torch.compile",
    "triton_kernel": "triton",
    "numba_kernel": "numba",
    "cupy_jit": "cupy",
    "cupy_raw": "cupy",
    "warp_kernel": "warp",
    "taichi_kernel": "taichi",
    "cute_dsl": "cute",
    "tilus_script": "tilus",
    "tilelang_kernel": "tilelang",
    "cutile_kernel": "cutile",
    "helion_kernel": "helion",
}
LAUNCHES = {
    "triton_kernel": 'grid = ["cdiv(n, BLOCK)"]\n[parameters]\nBLOCK = 512\nnum_warps = 2',
    "numba_kernel": 'elements = "n"\nblock = [64]',
    "cupy_jit": 'elements = "n"',
    "cupy_raw": 'grid = ["cdiv(n, 128)"]\nblock = [128]',
    "warp_kernel": 'elements = "n"',
    "cute_dsl": 'kernel = "add"\nelements = "n"',
    "tilus_script": "[parameters]\nblock = 512",
    "cutile_kernel": 'grid = ["cdiv(n, TILE)"]\n[parameters]\nTILE = 512',
}
NOT_COMPILED_AHEAD = {"torch_compile", "triton_kernel", "taichi_kernel", "helion_kernel"}


def starter(name):
    return (STARTERS / f"{name}.py").read_text()


@pytest.fixture
def check(evaluator, judge):
    def run(language, files):
        on_gpu = evaluator.device.kind == "cuda"
        if language not in installed_languages(evaluator.device.kind):
            pytest.skip(f"{language} is not installed, or does not run on {evaluator.device.kind}")
        report = judge(files, load_problem("vectoradd"), Mode.RANKED if on_gpu else Mode.TEST)
        assert report.verdict is Verdict.PASSED, f"{report.message}\n{report.log}"
        assert report.languages == (language,)
        assert not any(case.timing.host_time_counted for case in report.cases if case.timing)
        print(
            language,
            report.score,
            report.notes,
            [(phase.name.value, phase.seconds) for phase in report.phases],
        )

    return run


@pytest.mark.extras
@pytest.mark.parametrize("name", LANGUAGES)
def test_starter(name, check):
    check(LANGUAGES[name], starter(name))


@pytest.mark.extras
@pytest.mark.parametrize("name", LANGUAGES)
def test_the_starters_kernel_with_no_wrapper(name, check):
    kernel = re.split(r"^def (?:prepare|custom_kernel)", starter(name), flags=re.MULTILINE)[0]
    check(LANGUAGES[name], {"add.py": kernel, "hotlap.toml": f"[launch]\n{LAUNCHES.get(name, '')}"})


@pytest.mark.extras
def test_a_bare_tilelang_function_that_returns_its_kernel(check):
    check("tilelang", {"add.py": source("languages/tilelang_factory"), "hotlap.toml": "[launch]"})


@pytest.mark.extras
def test_a_bare_autotuned_triton_kernel(check):
    launch = '[launch]\ngrid = ["cdiv(n, BLOCK)"]'
    check("triton", {"add.py": source("languages/triton_autotuned"), "hotlap.toml": launch})


@pytest.mark.extras
@pytest.mark.parametrize("language", ["numba", "cupy", "warp", "taichi"])
def test_a_new_native_output(language, check):
    check(language, source(f"languages/{language}_output"))


@pytest.mark.extras
@pytest.mark.parametrize("name", sorted(LANGUAGES.keys() - NOT_COMPILED_AHEAD))
def test_starter_compiles_for_sm_90(name, tmp_path):
    language = LANGUAGES[name]
    if language not in installed_languages("cuda") or not shutil.which("nvcc"):
        pytest.skip(f"needs {language} and the CUDA toolkit")
    arguments = [HERE / "compile_for_sm90.py", STARTERS / f"{name}.py", language, tmp_path]
    subprocess.run([sys.executable, "-P", *arguments], check=True)
    with (tmp_path / "kernel").open("rb") as file:
        cubin = ELFFile(file)
        assert cubin["e_machine"] == "EM_CUDA"
        assert 90 in cubin["e_flags"].to_bytes(4, "little")[:2]  # which byte depends on the toolkit
        assert any(re.match(r"\.text\..*add", section.name) for section in cubin.iter_sections())
