import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hotlap_evaluator.evaluator import EvaluationCancelledError
from hotlap_worker.cpu_lock import CpuLock
from tests.stack.harness import eventually


def would_wait(cpu_lock, activity):
    cancelled = threading.Event()
    cancelled.set()
    try:
        with cpu_lock.hold(activity, cancelled):
            return False
    except EvaluationCancelledError:
        return True


@pytest.mark.parametrize(("first", "other"), [("building", "timing"), ("timing", "building")])
def test_building_and_timing_take_turns_and_neither_starves(tmp_path, first, other):
    cpu_lock, never = CpuLock(tmp_path), threading.Event()

    def take_other():
        with cpu_lock.hold(other, never):
            return "had its turn"

    with ThreadPoolExecutor(1) as pool:
        with cpu_lock.hold(first, never):
            assert (would_wait(cpu_lock, first), would_wait(cpu_lock, other)) == (False, True)
            waiting = pool.submit(take_other)
            eventually(lambda: would_wait(cpu_lock, first), "the gate to close")
            assert not waiting.done()
        assert waiting.result(30) == "had its turn"
    assert not would_wait(cpu_lock, first)
