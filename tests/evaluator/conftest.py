"""Tests that take `evaluator` run on the CPU, and again on a GPU where there is one."""

import pytest

from hotlap_evaluator.devices import DeviceError, find_device
from hotlap_evaluator.evaluator import Evaluator
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.report import Mode
from tests.evaluator.support import small_vectoradd


@pytest.fixture(scope="package", params=["cpu", "cuda"])
def evaluator(request, bwrap):
    try:
        device = find_device(request.param)
    except DeviceError:
        pytest.skip("needs an NVIDIA GPU")
    with Evaluator(device, bwrap) as running:
        yield running


@pytest.fixture
def gpu(evaluator):
    if evaluator.device.kind != "cuda":
        pytest.skip("needs an NVIDIA GPU")
    return evaluator


@pytest.fixture
def cpu(evaluator):
    if evaluator.device.kind != "cpu":
        pytest.skip("runs on the CPU only")
    return evaluator


@pytest.fixture
def judge(evaluator):
    """Judge one file's text, or a dict of files."""

    def run(source, problem=None, mode=Mode.RANKED, **options):
        files = source if isinstance(source, dict) else {"submission.py": source}
        submission = Bundle.of({name: text.encode() for name, text in files.items()})
        return evaluator.evaluate(problem or small_vectoradd(), submission, mode, **options)

    return run
