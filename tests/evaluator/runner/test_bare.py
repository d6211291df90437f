"""Kernels with no wrapper, and `hotlap.native`."""

from collections import namedtuple
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch

import hotlap
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_evaluator.exchange.raw_memory import view_memory
from hotlap_evaluator.languages import adapters, languages_of
from hotlap_evaluator.languages.cupy import fit_arguments
from hotlap_evaluator.problems import reference_folder
from hotlap_evaluator.runner.bare import bare_submission
from hotlap_evaluator.runner.bare_call import Scope
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import ConfigError, LaunchConfig, read_config
from hotlap_protocol.report import Mode, Verdict
from hotlap_protocol.signature import parse_signature

SOLVE = "void solve(const float* a, const float* b, float* out, int64_t n, void* stream)"
A, B, OUT = DATA = (torch.ones(5), torch.ones(5), torch.zeros(5))


def scope(data=DATA, solve=SOLVE):
    return Scope(data, {"n": 5}, {"BLOCK": 2}, {"scale": 1.5}, parse_signature(solve) if solve else None)


def same(actual, expected):
    return [id(each) if torch.is_tensor(each) else each for each in actual] == [
        id(each) if torch.is_tensor(each) else each for each in expected
    ]


@pytest.mark.parametrize(
    ("names", "listed", "expected"),
    [
        ("out b a n", None, (OUT, B, A, 5)),
        ("x y z count BLOCK scale", None, (A, B, OUT, 5, 2, 1.5)),
        ("N out x y", None, (5, OUT, A, B)),
        ("data other", None, (A, B)),
        ("", None, (A, B, OUT, 5)),
        ("x m factor BLOCK", ("data[2]", "out.shape[0] * 2", 0.5), (OUT, 10, 0.5, 2)),
    ],
)
def test_arguments_are_matched_by_name_and_then_in_order(names, listed, expected):
    assert same(scope().call(LaunchConfig(arguments=listed), names.split()).arguments, expected)


def test_a_problem_with_no_solve():
    data = {"x": A, "rest": [B, 0.25, OUT]}
    call = scope(data, None).call(LaunchConfig(), ["first", "alpha", "x", "result", "size"])
    assert same(call.arguments, (B, 0.25, A, OUT, 5))
    assert scope(data, None).outputs(LaunchConfig()) is OUT


def test_what_is_returned():
    assert scope().outputs(LaunchConfig(returns="data[0]")) is A
    assert same(
        scope(solve="void solve(float* a, const float* b, float* c)").outputs(LaunchConfig()), (A, OUT)
    )


def test_geometry():
    call = scope().call(LaunchConfig(grid=("cdiv(n, BLOCK)", 2), block=("BLOCK",), shared_bytes="4 * n"), [])
    assert (call.threads(), call.shared_bytes, call.grid_for({"BLOCK": 5})) == (((3, 2), (2,)), 20, (1, 2))
    assert scope().call(LaunchConfig(elements="n * 103"), []).threads() == ((3,), (256,))


@pytest.mark.parametrize(
    ("launch", "names", "message"),
    [
        ({"grid": ["n / 2"]}, "", r"launch\.grid: 'n / 2' is 2\.5, .* Divide with // or cdiv"),
        ({"grid": [1], "block": ["n // 8"]}, "", r"launch\.block: 'n // 8' is 0, not a whole number from 1"),
        ({"elements": "out"}, "", r"launch\.elements: 'out' is a Tensor"),
        ({"elements": "size"}, "", r"launch\.elements: cannot work out 'size': size is not defined"),
        ({}, "", r"launch\.grid: give a grid, or a count of threads"),
        ({"arguments": ["a", "b"]}, "x", r"launch\.arguments: it lists 2, and the kernel takes x"),
        ({}, "a b out n TILE", r"launch\.arguments: .* Set TILE under \[parameters\]"),
    ],
)
def test_mistakes_name_the_key(launch, names, message):
    with pytest.raises(ConfigError, match=message):
        scope().call(LaunchConfig(**launch), names.split()).threads()


def run_bare(code, launch=""):
    submission = Bundle.of({"add.py": code.encode(), "hotlap.toml": f"[launch]\n{launch}".encode()})
    context = SimpleNamespace(
        submission=submission, config=read_config(submission), target=SimpleNamespace(device="cpu")
    )
    module = ModuleType("submission")
    exec(code, vars(module))
    bare = bare_submission(module, context, SOLVE)
    return bare.kernel(bare.prepare(DATA, {"n": 5}))


TWO_KERNELS = "def add(a, b): return a + b\ndef twice(a): return 2 * a"


def test_a_named_kernel_gets_what_prepare_made():
    code = f"{TWO_KERNELS}\ndef prepare(data): return 3 * data[0], *data[1:]"
    assert run_bare(code, 'kernel = "twice"').tolist() == [6] * 5


@pytest.mark.parametrize(
    ("code", "launch", "message"),
    [
        ("x = 1", "", r"launch\.kernel: add\.py has no kernel"),
        (TWO_KERNELS, "", r"launch\.kernel: there are several: add, twice\. Name one"),
        (TWO_KERNELS, 'kernel = "sub"', "no kernel 'sub'. Name one of: add, twice"),
        (TWO_KERNELS, 'kernel = "add"\ntypes = ["f32"]', r"launch\.types: only a C\+\+ template"),
        (TWO_KERNELS, 'kernel = "add"\ngrid = [1]', r"launch\.grid: PyTorch takes none\. Remove"),
    ],
)
def test_mistakes_are_compile_errors(code, launch, message):
    with pytest.raises(SubmissionError, match=message) as raised:
        run_bare(code, launch)
    assert raised.value.verdict == "compile_error"


def test_a_bare_triton_kernel_beside_a_language_that_is_optional(judge):
    starter = (reference_folder() / "vectoradd/starters/triton_kernel.py").read_text()
    optional = "try:\n    import cupy\nexcept ImportError:\n    pass\n"
    files = {
        "add.py": optional + starter.partition("def custom_kernel")[0],
        "hotlap.toml": '[launch]\ngrid = ["cdiv(n, BLOCK)"]\n[parameters]\nBLOCK = 32',
    }
    report = judge(files, mode=Mode.TEST)
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("cupy", "triton")), report.message


def test_a_language_for_another_device_is_not_set_up():
    assert languages_of(Bundle.of({"a.py": b"import cupy, triton"}), "cpu") == [adapters()["triton"]]


def test_numbers_are_narrowed_for_a_raw_cupy_kernel():
    fitted = fit_arguments([0.5, 0.5, -1, 1 << 31, "array"], [4, 8, 2, 4, 8])
    assert [type(each) for each in fitted] == [np.float32, np.float64, np.int16, np.uint32, str]
    with pytest.raises(ConfigError, match="4294967296 overflows parameter 1"):
        fit_arguments([1 << 32], [4])
    with pytest.raises(ConfigError, match="takes 2, and got 1"):
        fit_arguments([1], [4, 4])


def test_native_keeps_the_structure(monkeypatch):
    @dataclass(frozen=True)
    class Batch:
        parts: dict

    pair = namedtuple("pair", "left right")
    monkeypatch.setattr(type(adapters()["warp"]), "native", lambda _, tensor: tensor.numpy())
    data = [Batch({"pair": pair(torch.nn.Parameter(A), "text")}), 7]
    batch, number = hotlap.native(data, "warp")
    assert batch.parts["pair"].left.ctypes.data == A.data_ptr()
    assert (batch.parts["pair"].right, number) == ("text", 7)
    assert torch.is_tensor(data[0].parts["pair"].left)
    with pytest.raises(ValueError, match=r"no language 'jax'\. There are: .*cupy"):
        hotlap.native(data, "jax")


def test_a_view_of_foreign_memory():
    array = np.arange(12, dtype=np.int16).reshape(3, 4)[:, 1::2]
    view = view_memory(array, array.ctypes.data, "cpu", torch.int16, array.shape, (4, 2))
    assert (view.tolist(), view.data_ptr()) == (array.tolist(), array.ctypes.data)
