"""SOL-ExecBench's and flashinfer-bench's problems, with solution files as their competitors write them."""

import json
from importlib.util import find_spec

import pytest
import torch
from safetensors.torch import save_file

from hotlap_evaluator.inspection import inspect
from hotlap_evaluator.problems import load_problem
from hotlap_evaluator.problems.definitions import workloads
from hotlap_evaluator.problems.definitions.fills import fill_for
from hotlap_evaluator.problems.definitions.schema import Tensor
from hotlap_evaluator.problems.importing import Importer
from hotlap_protocol.intake import make_bundle
from hotlap_protocol.problem import Sampling, Tolerance
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.building import libraries, needs_nvcc
from tests.evaluator.support import with_manifest

REFERENCE = """
def run(x, rows, scale):
    picked = x[rows.long()] * scale
    return picked, picked.sum()

def own_inputs(sizes, device):
    import torch
    x = torch.rand(sizes["n"], sizes["wide"], device=device)
    return {"x": x, "rows": torch.tensor([1, 0, 1], dtype=torch.int32), "scale": 1e-6}
"""
DEFINITION = {
    "name": "Org_Model-1.5B_pick's rows",
    "description": "Picks | rows.",
    "axes": {
        "n": {"type": "var"},
        "half": {"type": "const", "value": 100},
        "wide": {"type": "expr", "expression": "half * 4 / 2"},
    },
    "custom_inputs_entrypoint": "own_inputs",
    "inputs": {
        "x": {"shape": ["n", "wide"], "dtype": "float32"},
        "rows": {"shape": ["3"], "dtype": "int32"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {
        "picked": {"shape": ["3", "wide"], "dtype": "float32"},
        "total": {"shape": None, "dtype": "float32"},
    },
    "reference": REFERENCE,
}
ROWS = {"type": "safetensors", "path": "blob/rows.safetensors", "tensor_key": "rows"}
STORED = {"uuid": "a", "axes": {"n": 5}, "inputs": {"rows": ROWS, "scale": {"type": "scalar", "value": 2.0}}}
STRICT = STORED | {"axes": {"n": 6}, "tolerance": {"required_matched_ratio": 1, "max_error_cap": 3}}
CUSTOM = {
    "uuid": "c",
    "axes": {"n": 2},
    "inputs": {name: {"type": "custom"} for name in DEFINITION["inputs"]},
}
ADDS_TO_BUFFERS = """
from helper import pick

def go(x, rows, scale, picked, total):
    assert rows.tolist() in ([4, 0, 2], [1, 0, 1])
    picked += pick(x, rows) * scale
    total += picked.sum()
"""
HELPER = "def pick(x, rows):\n    return x[rows.long()]\n"
WITH_TORCH = """
#include <torch/extension.h>
void go(torch::Tensor x, torch::Tensor rows, double scale, torch::Tensor picked, torch::Tensor total) {
    picked.copy_(x.index_select(0, rows) * scale * FACTOR);
    total.copy_(picked.sum());
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("go", &go); }
"""
WITH_TVM = """
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
using tvm::ffi::TensorView;
void pick(TensorView x, TensorView rows, double scale, TensorView picked, TensorView total) {
    float *from = (float*)x.data_ptr(), *to = (float*)picked.data_ptr(), sum = 0;
    for (int i = 0; i < 600; i++)
        sum += to[i] = from[((int*)rows.data_ptr())[i / 200] * 200 + i % 200] * scale;
    *(float*)total.data_ptr() = sum;
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(go, pick);
"""
WITH_CUDNN = """
#include <cudnn.h>
#include <torch/extension.h>
__global__ void pick(const float* x, const int* rows, float scale, float* picked, float* total) {
    float value = x[rows[blockIdx.x] * 200 + threadIdx.x] * scale;
    atomicAdd(total, picked[blockIdx.x * 200 + threadIdx.x] = value);
}
void go(torch::Tensor x, torch::Tensor rows, double scale, torch::Tensor picked, torch::Tensor total) {
    TORCH_CHECK(cudnnGetVersion() / 10000 == CUDNN_MAJOR);
    pick<<<3, 200>>>(
        x.data_ptr<float>(), rows.data_ptr<int>(), scale, picked.data_ptr<float>(), total.data_ptr<float>());
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("go", &go); }
"""


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def sol_folder(top, definition=DEFINITION, lines=(STORED, STRICT, CUSTOM)):
    write(top / "L1/pick/definition.json", definition)
    write(top / "L1/pick/workload.jsonl", *lines)
    (top / "blob").mkdir(exist_ok=True)
    save_file({"rows": torch.tensor([4, 0, 2], dtype=torch.int32)}, top / ROWS["path"])
    return top / "L1/pick"


def trace_set(top, *definitions):
    sol_folder(top, lines=())
    for definition in definitions or [DEFINITION]:
        write(top / f"definitions/op/{definition['name']}.json", definition)
    traces = ({"definition": one["name"], "workload": STORED} for one in definitions or [DEFINITION])
    write(top / "workloads/op/all.jsonl", *traces)
    return top


def imported(source, tmp_path):
    (outcome,) = Importer(tmp_path / "imported").run(source)
    assert outcome.reason is None
    return load_problem(outcome.path)


def solution(sources, **spec):
    listed = [{"path": path, "content": text} for path, text in sources.items()]
    content = {"name": "s", "spec": {"entry_point": f"{next(iter(sources))}::go"} | spec, "sources": listed}
    return make_bundle([("solution.json", json.dumps(content).encode())])


def test_a_sol_problem_is_fit_and_takes_a_solution_file(evaluator, tmp_path):
    problem = imported(sol_folder(tmp_path).parent, tmp_path)
    assert problem == load_problem(tmp_path / "L1/pick/definition.json")
    assert problem.manifest.tolerance == Tolerance(atol=0.01, rtol=0.01, nan="wrong", outliers=0.01)
    assert [case.tolerance and case.tolerance.max_error for case in problem.manifest.benchmarks] == [
        None,
        3,
        None,
    ]
    sent = solution({"kernel.py": ADDS_TO_BUFFERS, "helper.py": HELPER}, languages=["pytorch"])
    report = evaluator.evaluate(problem, sent, Mode.TEST)
    assert (report.verdict, len(report.cases)) == (Verdict.PASSED, 3), report.message
    brief = with_manifest(
        problem, benchmarks=problem.manifest.benchmarks[:1], sampling=Sampling(budget_seconds=0.01)
    )
    inspection = inspect(evaluator, brief)
    assert (inspection.findings, inspection.fault) == ((), None)


@pytest.mark.parametrize(
    ("change", "case", "text"),
    [
        ("picked[0, 0] += 1", "workload=2, n=6", "output['picked'][0, 0] is"),
        ("picked *= scale > 1e-3", "workload=3, n=2", "picked is all zeros"),
    ],
    ids=["one outlier, where the workload allows none", "zeros, though they are within the tolerance"],
)
def test_sol_verdicts(change, case, text, evaluator, tmp_path):
    source = f"""{REFERENCE}
def go(x, rows, scale):
    picked, total = run(x, rows, scale)
    {change}
    return dict(total=float(total), picked=picked)
"""
    sent = solution({"submission.py": source}, languages=["pytorch"], destination_passing_style=False)
    report = evaluator.evaluate(load_problem(sol_folder(tmp_path)), sent, Mode.TEST)
    assert (report.verdict, report.cases[-1].name) == (Verdict.WRONG_ANSWER, case), report.message
    assert text in report.message


def test_a_flashinfer_solution_is_a_package_and_its_buffers_are_not_cleared(evaluator, tmp_path):
    problem = imported(trace_set(tmp_path), tmp_path)
    assert problem.manifest.tolerance == Tolerance(atol=0.01, rtol=0.01, nan="wrong", bound="max")
    assert problem.manifest.slug == "org_model-1-5b_pick-s-rows"
    adds = ADDS_TO_BUFFERS.replace("from helper", "from .helper")
    writes = adds.replace("picked +=", "picked[:] =").replace("total +=", "total[...] =")
    sent = [
        solution({"src/main.py": text, "src/helper.py": HELPER}, language="python") for text in (writes, adds)
    ]
    verdicts = [evaluator.evaluate(problem, one, Mode.TEST).verdict for one in sent]
    assert verdicts == [Verdict.PASSED, Verdict.WRONG_ANSWER]


@pytest.mark.extras
@pytest.mark.parametrize("binding", ["torch", "tvm_ffi"])
def test_a_compiled_solution_is_built_ahead(binding, cpu, tmp_path):
    if not find_spec(binding):
        pytest.skip("needs the extra tvm-ffi")
    options = {"cflags": ["-DFACTOR=1", "-std=c++17"]}
    sent = {
        "torch": solution({"main.cpp": WITH_TORCH}, languages=["cuda_cpp"], compile_options=options),
        "tvm_ffi": solution({"src/main.cc": WITH_TVM}, language="cpp"),
    }[binding]
    problem = load_problem(sol_folder(tmp_path))
    build = cpu.builder.build(problem, sent, cpu.device.target)
    assert build.artifact.files, build.failure
    report = cpu.evaluate(problem, sent, Mode.TEST, build=build)
    assert report.verdict is Verdict.PASSED, report.message


@needs_nvcc
def test_a_cuda_solution_finds_the_cudnn_that_came_with_torch(gpu, tmp_path):
    sent = solution({"main.cu": WITH_CUDNN}, languages=["cudnn"], compile_options={"ld_flags": ["-lcudnn"]})
    problem = load_problem(sol_folder(tmp_path))
    build = gpu.builder.build(problem, sent, gpu.device.target)
    assert libraries(build)
    report = gpu.evaluate(problem, sent, Mode.TEST, build=build)
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("cuda",)), report.message


@pytest.mark.parametrize(
    ("definition", "workload", "text"),
    [
        ({"reference": "def run(:"}, {}, "reference: it is not valid Python"),
        ({"reference": "import no_such_library\n" + REFERENCE}, {}, "needs the library no_such_library"),
        ({"custom_inputs_entrypoint": "gone"}, {}, "does not define the function gone"),
        ({"custom_inputs_entrypoint": None}, CUSTOM, "line 2: x is custom"),
        ({"outputs": {"y": {"shape": ["m"], "dtype": "int8"}}}, {}, "names m, which is no axis"),
        ({"outputs": {"y": {"shape": [], "dtype": "int3"}}}, {}, "outputs.y.dtype"),
        (
            {"axes": DEFINITION["axes"] | {"m": {"type": "expr", "expression": "n / 2"}}},
            {},
            "not a whole number",
        ),
        (
            {"axes": DEFINITION["axes"] | {"m": {"type": "expr", "expression": "n // 0"}}},
            {},
            "cannot be worked",
        ),
        ({}, {"axes": {}}, "workload.jsonl, line 2: it gives no size for the axis n"),
        ({}, {"inputs": {"rows": ROWS | {"path": "gone"}}}, "tensor file gone is missing"),
        ({}, {"inputs": {"rows": ROWS | {"path": "pointer"}}}, "git lfs pull"),
        ({}, {"inputs": {"rows": ROWS | {"path": "definition.json"}}}, "cannot be read from definition.json"),
        ({}, {"inputs": {"rows": ROWS | {"tensor_key": "cols"}}}, "cols cannot be read"),
        (
            {},
            {"inputs": {"x": ROWS}},
            "is int32 of shape [3], and the definition says float32 of shape [5, 200]",
        ),
    ],
)
def test_what_cannot_be_taken_is_refused_with_its_reason(definition, workload, text, tmp_path):
    folder = sol_folder(tmp_path, DEFINITION | definition, (STORED, STORED | workload))
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    (outcome,) = Importer(tmp_path / "imported").run(folder)
    assert text in outcome.reason


def test_a_trace_set_goes_on_past_what_needs_a_judge_of_its_own(tmp_path):
    long = "x" * 70
    changes = [{"name": f"{long}_{end}", "op_type": "moe"} for end in ("forward", "backward")]
    changes += [{"name": "top_p", "op_type": "sampling"}, {"name": "dsa_topk_indexer_fp8"}]
    trace_set(tmp_path, *(DEFINITION | change for change in changes))
    indexer, sampler, *taken = Importer(tmp_path / "imported").run(tmp_path / "definitions/op")
    assert "ties" in indexer.reason
    assert "distribution" in sampler.reason
    assert [load_problem(outcome.path).manifest.tolerance.outliers for outcome in taken] == [0.05, 0.05]


@pytest.mark.parametrize(
    ("name", "dtype", "holds"),
    [
        ("input_layernorm_weight", "bfloat16", lambda x: (x == 1).all()),
        ("norm2_bias", "float16", lambda x: (x == 0).all()),
        ("attention_mask", "float16", lambda x: x[0, 1] == -65504 and not x.tril().any()),
        ("drop_mask", "float32", lambda x: x.unique().tolist() == [0, 1]),
        ("cos", "float32", lambda x: x.abs().max() <= 1 and x.mean() > 0.5),
        ("running_var", "float32", lambda x: x.min() >= 0.1),
        ("A_log", "float32", lambda x: -5 <= x.min() < x.max() <= -1),
        ("A_cumsum", "float32", lambda x: (x.diff() <= 0).all()),
        ("routing_weights", "float32", lambda x: torch.allclose(x.sum(-1), torch.ones(64))),
        ("o_proj_weight", "float32", lambda x: 0.1 < x.std() < 0.15),
        ("x", "float64", lambda x: 0.9 < x.std() < 1.1),
        ("weight", "float8_e4m3fn", lambda x: x.float().abs().max() == 2),
        ("x", "float4_e2m1", lambda x: x.shape == (64, 32) and (x.view(torch.uint8) & 7).median() == 1),
        ("x", "int8", lambda x: x.min() < -100 < 100 < x.max()),
    ],
)
def test_sol_draws_an_input_by_its_name(name, dtype, holds):
    tensor = {"shape": ["64", "64"], "dtype": dtype}
    inputs = {name: tensor | fill_for(name, Tensor(**tensor))}
    spec = {"workloads": {"1": {}}, "constants": {}, "expressions": {}, "is_sol": True}
    (drawn,), (buffer,) = workloads.generate(
        spec | {"inputs": inputs, "outputs": {"y": tensor}}, None, "1", {}, "cpu"
    )
    assert holds(drawn)
    assert buffer.dtype == drawn.dtype
    assert not buffer.view(torch.uint8).any()
