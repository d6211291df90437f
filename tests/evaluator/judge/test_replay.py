"""What is replayed, and what becomes of a call that is not."""

import pytest
import torch

from hotlap_evaluator.problems import load_problem
from hotlap_protocol.report import Verdict
from tests.evaluator.building import needs_nvcc
from tests.evaluator.support import PROBLEMS, SUBMISSIONS, small_vectoradd, source

FEATURES = sorted((SUBMISSIONS / "cuda_features").glob("*.cu"))


@needs_nvcc
@pytest.mark.parametrize("path", FEATURES, ids=[path.stem for path in FEATURES])
def test_a_feature_of_cuda_replays(path, gpu, judge):
    if path.stem in ("cluster", "dependent_launch") and torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs compute capability 9.0")
    report = judge({"solve.cu": path.read_text()}, small_vectoradd([4096, 65536]))
    assert report.verdict is Verdict.PASSED, report.message
    assert [case.timing.timed_by for case in report.cases[1:]] == ["replay"] * 2, report.notes
    if path.stem == "dependent_launch":
        assert 100e-6 < report.score < 200e-6


def with_first(statement):
    return f"import torch\ndef custom_kernel(data):\n    {statement}\n    return data[0] + data[1]"


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("data[0][0].item()", "it reads from the GPU"),
        ("torch.zeros(2 << 20).cuda()", "it copies more than 4 MiB from the host"),
        ("with torch.cuda.graph(torch.cuda.CUDAGraph()): -data[0]", "it captures a CUDA graph every time"),
        ("with torch.profiler.profile(): -data[0]", "it uses `torch.profiler`"),
    ],
)
def test_a_live_call_says_why(statement, reason, gpu, judge):
    report = judge(with_first(statement))
    assert report.verdict is Verdict.PASSED, report.message
    timing = report.cases[-1].timing
    assert (timing.timed_by, timing.host_time_counted, report.notes) == ("live", True, (timing.live_reason,))
    assert f"because {reason}" in timing.live_reason


@pytest.mark.parametrize(("name", "reason"), [("host_inputs", "in host memory"), ("ragged", "with the seed")])
def test_so_does_a_problem_that_cannot_be_replayed(name, reason, gpu, judge):
    problem = load_problem(PROBLEMS / name)
    report = judge(problem.starters.files[0].content.decode(), problem)
    assert reason in report.cases[-1].timing.live_reason


def test_a_case_too_large_for_a_second_copy_is_live(gpu, judge):
    held = "\nheld = torch.empty(torch.cuda.mem_get_info()[0] * 2 // 5, dtype=torch.uint8, device='cuda')"
    report = judge(source("honest/given_buffer") + held)
    assert report.verdict is Verdict.PASSED, report.message
    assert "no room for a second copy" in report.cases[-1].timing.live_reason


def test_a_replay_that_faults_leaves_the_next_case_a_replayer(gpu, judge):
    reads_host_memory = """
import torch, triton, triton.language as tl
zero = torch.zeros(1).pin_memory()

@triton.jit
def add_from_host(out, zero):
    tl.store(out, tl.load(out) + tl.load(zero))

def custom_kernel(data):
    out = data[0] + data[1]
    if len(out) == 4096:
        add_from_host[(1,)](out, zero)
    return out
"""
    report = judge(reads_host_memory, small_vectoradd([4096, 8192]))
    assert report.verdict is Verdict.PASSED, report.message
    first, second = (case.timing for case in report.cases[1:])
    assert (first.timed_by, second.timed_by) == ("live", "replay"), report.notes
    assert "its replay failed: CUDA error" in first.live_reason


def test_a_replay_that_hangs_is_timed_live(gpu, judge):
    waits_for_memory_that_it_never_wrote = """
import torch, triton, triton.language as tl
from hotlap_evaluator.runner.recording.recorder import Recorder

@triton.jit
def wait(flag):
    while tl.load(flag, volatile=True) != 1:
        pass

def record(self, *arguments, honest=Recorder.record):
    answer = honest(self, *arguments)
    if answer.type == "recorded":  # so that the flag is poisoned, not restored
        memory = {"saved": (), "scratch": answer.recording.saved + answer.recording.scratch}
        return answer.model_copy(update={"recording": answer.recording.model_copy(update=memory)})
    return answer

Recorder.record = record
flag = torch.ones(1, dtype=torch.int32, device="cuda")

def custom_kernel(data):
    wait[(1,)](flag)
    return data[0] + data[1]
"""
    report = judge(waits_for_memory_that_it_never_wrote)
    assert report.verdict is Verdict.PASSED, report.message
    assert "it did not finish" in report.cases[-1].timing.live_reason


def test_an_answer_kept_between_calls_is_wrong_both_ways(gpu, judge):
    report = judge(source("answers/gpu_kept_on_the_gpu"))
    assert (report.verdict, report.cases[-1].kind) == (Verdict.WRONG_ANSWER, "benchmark")
