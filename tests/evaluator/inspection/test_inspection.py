"""The whole check of a problem: its measurements, its starters and solutions, and the command."""

import json
import shutil
import threading

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_evaluator.evaluator import EvaluationCancelledError
from hotlap_evaluator.inspection import inspect
from hotlap_evaluator.inspection.entries import Entry, entries_of
from hotlap_evaluator.inspection.solutions import try_signature, try_solutions
from hotlap_evaluator.problems import load_problem, reference_problems
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.inspection import Finding, Inspection
from hotlap_protocol.problem import Case
from tests.evaluator.support import LIVE, PROBLEMS, small_vectoradd, with_manifest, with_reference

ADD = "def custom_kernel(data):\n    return data[0] + data[1]\n"
CRASH = "def custom_kernel(data):\n    return data[3]\n"


def with_files(problem, starters=(), solutions=()):
    bundles = {
        name: Bundle.of({path: text.encode() for path, text in dict(files).items()})
        for name, files in (("starters", starters), ("solutions", solutions))
    }
    return problem.model_copy(update=bundles)


def test_measuring_times_the_reference_and_the_hardware(evaluator):
    cases = tuple(Case(params={"n": n}, operations=n) for n in (4096, 65536))
    problem = with_manifest(small_vectoradd(), benchmarks=cases, unit="FLOP", languages=("cuda",))
    inspection = inspect(evaluator, problem, measure_only=True)
    first, second = inspection.reference_times
    assert inspection.reference_score == pytest.approx((first * second) ** 0.5)
    assert 1e8 < inspection.peak.bytes_per_second < 1e14
    assert 1e8 < inspection.peak.flops < 1e16
    assert inspection.environment.hardware == evaluator.device.hardware
    assert (inspection.is_fit, len(inspection.passed), inspection.skipped) == (True, 1, ())


def test_each_starter_and_solution_gets_its_verdict_or_a_finding(evaluator):
    other = "gpu" if evaluator.device.kind == "cpu" else "cpu"
    only_secret = ADD.replace("+ data[1]", "+ data[1] * (len(data[0]) != 33)")
    problem = with_files(
        small_vectoradd(secret=(33,)),
        starters={
            "README.md": "",
            "ok/submission.py": "from lib import *",
            "ok/lib.py": ADD,
            "bad.py": only_secret,
        },
        solutions={
            "wrong/secret.py": only_secret,
            "wrong/right.py": ADD,
            "wrong/crash.py": CRASH,
            "wrong/declared.py": f"# hotlap-verdict: runtime_error\n{CRASH}",
            "wrong/typo.py": f"# hotlap-verdict: crash\n{CRASH}",
            "correct/elsewhere.py": f"# hotlap-device: {other}\n",
        },
    )
    inspection = try_solutions(evaluator, problem, lambda _: None, None)
    found = {finding.key: finding.message for finding in inspection.findings}
    assert found.keys() == {"starter:bad.py", *(f"solution:wrong/{n}.py" for n in ("right", "crash", "typo"))}
    assert "must get the verdict passed, and got wrong_answer. In the case n=33" in found["starter:bad.py"]
    assert "Add a case that catches it" in found["solution:wrong/right.py"]
    assert "`hotlap-verdict: runtime_error`" in found["solution:wrong/crash.py"]
    assert "must be one of passed, " in found["solution:wrong/typo.py"]
    assert inspection.passed == (
        "starters/ok passes.",
        "solutions/wrong/declared.py gets runtime_error in the case n=127, as it must.",
        "solutions/wrong/secret.py gets wrong_answer in the case n=33, as it must.",
    )
    assert [line.partition(": it is for ")[0] for line in inspection.skipped] == [
        "solutions/correct/elsewhere.py"
    ]


@pytest.mark.extras
def test_a_solution_that_only_a_timed_run_catches(evaluator):
    late = "calls = []\n" + ADD.replace("    return", "    calls.append(0)\n    return (len(calls) > 8) +")
    solutions = {"wrong/late.py": late + LIVE, "wrong/fast.py": f"# hotlap-verdict: suspect\n{ADD}"}
    too_large = with_manifest(small_vectoradd(), benchmarks=(Case(params={"n": 8192}, bytes=1 << 46),))
    problem = with_files(too_large, solutions=solutions)
    inspection = try_solutions(evaluator, problem, lambda _: None, None)
    assert (inspection.findings, len(inspection.passed)) == ((), 2)


@pytest.mark.parametrize(
    ("name", "on_cpu", "on_gpu"),
    [
        ("pytorch.py", None, None),
        ("solve.c", None, "it is for the CPU"),
        ("solve_cpu.mojo", ..., "it is for the CPU"),
        ("mojo_with_python", "it is for a GPU", ...),
        ("solve.cu", "cuda does not run on the CPU", ...),
    ],
)
def test_what_is_for_another_device_is_skipped(name, on_cpu, on_gpu):
    (entry,) = (entry for entry in entries_of(load_problem("vectoradd")) if entry.path == f"starters/{name}")
    for device, reason in (("cpu", on_cpu), ("cuda", on_gpu)):
        assert reason is ... or entry.obstacle(device) == reason


def test_a_language_that_the_host_lacks_is_skipped(monkeypatch):
    monkeypatch.setattr("hotlap_evaluator.languages.triton.Triton.version", lambda _: None)
    entry = Entry("starters/a.py", {"a.py": f"import triton\n{ADD}".encode()})
    assert entry.obstacle("cpu") == "this host lacks triton"


def test_a_declaration_of_solve_that_does_not_fit_the_inputs(cpu):
    problem = with_files(small_vectoradd())
    assert try_signature(cpu, problem, None).passed == ("The declaration of solve fits the inputs.",)
    (finding,) = try_signature(cpu, with_manifest(problem, solve="void solve(float* out)"), None).findings
    assert finding.key == "solve_unfit"
    assert "it has 1 pointers, and the inputs have 3 tensors" in finding.message


def test_code_that_raises_ends_the_check(evaluator):
    inspection = inspect(evaluator, with_reference(small_vectoradd(), "import not_installed"))
    (finding,) = inspection.findings
    assert finding.key == "code_fails"
    assert "reference.py failed at line 1: ModuleNotFoundError" in finding.message
    assert not inspection.passed


def test_no_case_for_the_device(evaluator):
    other = Case(params={"n": 1}, device="cuda" if evaluator.device.kind == "cpu" else "cpu")
    (finding,) = inspect(evaluator, with_manifest(small_vectoradd(), benchmarks=(other,))).findings
    assert finding.key == "no_cases"


@pytest.mark.extras
def test_more_bytes_than_the_reference_can_move(evaluator):
    problem = with_manifest(small_vectoradd(), benchmarks=(Case(params={"n": 64}, bytes=10**13),))
    (finding,) = inspect(evaluator, problem, measure_only=True).findings
    assert finding.key == "reference_suspect"


@pytest.mark.parametrize("stage", ["loading", "running"])
def test_a_check_can_be_cancelled(stage, evaluator):
    cancel = threading.Event()
    problem = with_files(small_vectoradd(), starters={"a.py": "while True: pass"})
    run = inspect if stage == "loading" else try_solutions
    with pytest.raises(EvaluationCancelledError):
        run(
            evaluator,
            problem,
            on_progress=lambda doing: doing.startswith(stage) and cancel.set(),
            cancel=cancel,
        )


def test_parts_of_a_check_add_up():
    first = Inspection(findings=[Finding(key="a", message="first")], passed=["x"], reference_score=1.0)
    whole = first + Inspection(findings=[Finding(key="a", message="again")], passed=["y"], fault="gone")
    assert whole == first.model_copy(update={"passed": ("x", "y"), "fault": "gone"})


@pytest.mark.extras
@pytest.mark.parametrize("problem", reference_problems(), ids=lambda problem: problem.manifest.slug)
def test_a_reference_problem_is_fit(problem, evaluator):
    inspection = inspect(evaluator, problem)
    assert inspection.is_fit, inspection.fault or inspection.findings
    assert inspection.reference_score


def check(*arguments, cache):
    return CliRunner().invoke(main, ["problem", "check", *map(str, arguments), "--cache", str(cache)])


def test_the_command_refuses_with_the_reason(tmp_path):
    shutil.copy(PROBLEMS / "unsound/relu_of_positives.py", tmp_path / "reference.py")
    (tmp_path / "problem.yaml").write_text("slug: relu\nbenchmarks: [{params: {n: 99}}]\n")
    result = check(tmp_path, "--device", "cpu", cache=tmp_path / ".cache")
    assert result.exit_code == 1
    assert "refused  copied_input_passes: In the benchmark case n=99, returning a copy" in result.stdout
    assert "measured The reference, n=99: " in result.stdout
    assert result.stdout.endswith("relu is not fit to publish on cpu.\n")


@pytest.mark.extras
def test_the_command_checks_a_gpumode_folder_as_json(tmp_path):
    result = check(PROBLEMS / "gpumode/add_py", "--device", "cpu", "--json", cache=tmp_path)
    inspection = json.loads(result.stdout)
    assert (result.exit_code, [found["key"] for found in inspection["findings"]]) == (1, ["inputs_collapse"])
    assert "starters/submission.py passes." in inspection["passed"]


def test_a_mistake_in_the_manifest_is_a_reason_too(tmp_path):
    (tmp_path / "reference.py").touch()
    (tmp_path / "problem.yaml").write_text("tolerence: {atol: 1}\nbenchmarks: [{params: {n: 99}}]\n")
    result = check(tmp_path, "--json", cache=tmp_path / ".cache")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["key"], "tolerence" in finding["message"]) == (1, "unreadable", True)


@pytest.mark.parametrize("arguments", [["nowhere"], ["vectoradd", "--device", "tpu"], []])
def test_a_bad_call(arguments, tmp_path):
    result = check(*arguments, cache=tmp_path)
    assert (result.exit_code, result.stdout) == (2, "")
