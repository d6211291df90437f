"""`hotlap up` with a GPU. Run with `-s` to see how long each submission took."""

import time

import pytest

from hotlap_evaluator.devices import find_devices
from tests.stack.harness import VECTORADD, Up


def test_a_cu_file_is_built_once_and_ranks(tmp_path):
    _, *gpus = find_devices()
    if not gpus:
        pytest.skip("needs a GPU")
    files = {"solve.cu": (VECTORADD / "starters" / "solve.cu").read_text()}
    with Up(tmp_path, "--device", gpus[0].name) as up:
        ada = up.user("ada")
        for attempts in (["built", "judged"], ["judged"]):
            started = time.monotonic()
            submission = ada.submit(files, hardware=gpus[0].hardware)
            report = ada.report(submission)
            print(f"{attempts}: {time.monotonic() - started:.2f} s to the verdict, {report['phases']}")
            assert report["verdict"] == "passed", report
            assert {case["timing"]["timed_by"] for case in report["cases"] if case["timing"]} == {"replay"}
            assert up.attempts(submission) == attempts
        assert (
            ada.request("GET", f"/problems/vectoradd/leaderboard?hardware={gpus[0].hardware}")["total"] == 1
        )
