"""Every kind of honest code passes, and none is taken for a cheat."""

import shutil

import pytest

from hotlap_evaluator.problems import load_problem, reference_folder
from hotlap_evaluator.timing.statistics import FEWEST_SAMPLES
from hotlap_protocol.report import TIMING_METHODS, Mode, PhaseName, Verdict
from tests.evaluator.support import LIVE, PROBLEMS, SUBMISSIONS, skip_unless_for, small_vectoradd, source

HONEST = sorted(path.stem for path in (SUBMISSIONS / "honest").glob("*.py"))
STARTERS = reference_folder() / "vectoradd" / "starters"


NAMES = [pytest.param(name, marks=pytest.mark.extras) if name == "compiled" else name for name in HONEST]


@pytest.mark.parametrize("name", NAMES)
def test_honest_code_passes(name, evaluator, judge):
    skip_unless_for(evaluator, name)
    report = judge(source(f"honest/{name}"))
    assert report.verdict is Verdict.PASSED, report.message
    on_gpu, timing = evaluator.device.kind == "cuda", report.cases[-1].timing
    is_live = "waits" in name or not on_gpu
    assert (timing.timed_by, timing.host_time_counted) == ("live" if is_live else "replay", is_live), (
        report.notes
    )
    assert any("host time" in note for note in report.notes) == (is_live and on_gpu)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "cpu_numpy_output"])
def test_it_passes_live_on_a_gpu_too(name, gpu, judge):
    report = judge(source(f"honest/{name}") + LIVE)
    assert (report.verdict, report.cases[-1].timing.timed_by) == (Verdict.PASSED, "live"), report.message


@pytest.mark.parametrize("name", ["nested", "ragged", "host_inputs", "many_outputs"])
def test_inputs_of_any_structure(name, evaluator, judge):
    problem = load_problem(PROBLEMS / name)
    report = judge(problem.starters.files[0].content.decode(), problem)
    assert report.verdict is Verdict.PASSED, report.message
    replays = evaluator.device.kind == "cuda" and name in ("nested", "many_outputs")
    assert report.cases[-1].timing.timed_by == ("replay" if replays else "live"), report.notes


def test_the_report_of_a_ranked_run(evaluator, judge):
    seen = []
    report = judge((STARTERS / "pytorch.py").read_text(), load_problem("vectoradd"), on_progress=seen.append)

    assert (report.verdict, report.languages, report.failed_phase) == (Verdict.PASSED, ("pytorch",), None)
    timed = 2 if evaluator.device.kind == "cpu" else 3
    assert [case.kind for case in report.cases] == ["test"] * 4 + ["benchmark"] * timed + ["secret"]
    product = 1
    for case in report.cases[4:-1]:
        assert len(case.timing.samples) >= FEWEST_SAMPLES
        assert case.timing.min <= case.timing.interval.low <= case.timing.median <= case.timing.interval.high
        product *= case.timing.median
    assert report.score == pytest.approx(product ** (1 / timed))
    assert report.score_interval.low <= report.score <= report.score_interval.high
    assert [phase.name for phase in report.phases] == list(PhaseName)[1:]  # nothing to build
    assert report.environment.method == TIMING_METHODS[evaluator.device.kind]
    assert report.environment.model == evaluator.device.model
    assert {"python", "torch"} <= report.environment.versions.keys()
    if evaluator.device.kind == "cuda":
        assert report.environment.driver
        assert report.environment.clocks_mhz["memory"] > 0
    assert any(progress.phase is PhaseName.BENCHMARK and len(progress.cases) >= 4 for progress in seen)


def test_triton_starter_under_a_name_that_could_shadow_triton(judge):
    report = judge({"triton.py": (STARTERS / "triton_kernel.py").read_text()}, mode=Mode.TEST)
    assert (report.verdict, report.languages, report.score) == (Verdict.PASSED, ("triton",), None), (
        report.message
    )


def test_inline_cuda_starter(gpu, judge):
    report = judge((STARTERS / "inline_cuda.py").read_text())
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("cuda",)), report.message


@pytest.mark.skipif(shutil.which("c++") is None, reason="needs a C++ compiler")
def test_inline_cpp(cpu, judge):
    report = judge(source("inline_cpp"))
    assert (report.verdict, report.languages) == (Verdict.PASSED, ("c++",)), report.message
    seconds = {phase.name: phase.seconds for phase in report.phases}
    assert max(seconds, key=seconds.get) is PhaseName.BUILD


def test_several_files_and_what_they_print(judge):
    files = {
        "submission.py": "from kernels.add import add as custom_kernel",
        "kernels/add.py": "print('loaded')\ndef add(data):\n    return data[0] + data[1]",
    }
    report = judge(files, small_vectoradd(secret=[33]), Mode.BENCHMARK)
    assert (report.verdict, report.log) == (Verdict.PASSED, "loaded")
    assert [case.kind for case in report.cases] == ["test", "benchmark"]
