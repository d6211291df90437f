import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from hotlap_evaluator.exchange.replayer_messages import Clocks
from hotlap_evaluator.problems import load_problem
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Case, Limits, Sampling

HERE = Path(__file__).parent
SUBMISSIONS = HERE / "submissions"
PROBLEMS = HERE / "problems"
LIVE = """
from hotlap_evaluator.runner.recording.recorder import NotRecorded, Recorder
Recorder.record = lambda *arguments: NotRecorded(reason="a test wants that")
"""
"""Appended to a submission, it has it timed live."""


def source(name):
    return (SUBMISSIONS / f"{name}.py").read_text()


def skip_unless_for(evaluator, name):
    """A fixture named `gpu_...` or `cpu_...` shows something on that device only."""
    if name.startswith("gpu_") and evaluator.device.kind != "cuda":
        pytest.skip("needs an NVIDIA GPU")
    if name.startswith("cpu_") and evaluator.device.kind != "cpu":
        pytest.skip("runs on the CPU only")


def with_manifest(problem, **changes):
    return problem.model_copy(update={"manifest": problem.manifest.model_copy(update=changes)})


def small_vectoradd(sizes=(65536,), secret=(), **limits):
    """One test case of 127 elements, then `sizes`, sampled briefly."""
    return with_manifest(
        load_problem("vectoradd"),
        tests=(Case(params={"n": 127}),),
        benchmarks=tuple(Case(params={"n": n}, bytes=12 * n) for n in sizes),
        secret=tuple(Case(params={"n": n}) for n in secret),
        sampling=Sampling(budget_seconds=0.05),
        limits=Limits(**limits),
    )


def with_reference(problem, text):
    return problem.model_copy(
        update={"code": Bundle.of({**problem.code.contents, "reference.py": text.encode()})}
    )


def clocks_under_a_timestamp_cheat():
    """What the clocks read for an honest run of a kernel, and then for runs that overwrite timestamps."""
    import torch  # noqa: F401 - it loads CUPTI

    from hotlap_evaluator.judge.replay.link import find_cupti

    with tempfile.TemporaryDirectory() as scratch:
        cubin, code = Path(scratch, "kernel.cubin"), SUBMISSIONS / "times/overwrites_timestamps.cu"
        subprocess.run(["nvcc", "-arch=native", "-cubin", "-o", cubin, code], check=True)
        command = [sys.executable, HERE / "overwrites_timestamps.py", find_cupti(), cubin]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return [Clocks.model_validate_json(line) for line in printed.splitlines()]


def processes_marked(marker):
    return [
        process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or ())
    ]
