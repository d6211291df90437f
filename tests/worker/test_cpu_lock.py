import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hotlap_evaluator.evaluator import EvaluationCancelledError
from hotlap_worker.cpu_lock import Turns
from tests.stack.harness import eventually


def would_wait(turns, activity):
    cancelled = threading.Event()
    cancelled.set()
    try:
        with turns.take(activity, cancelled):
            return False
    except EvaluationCancelledError:
        return True


@pytest.mark.parametrize(("first", "other"), [("building", "timing"), ("timing", "building")])
def test_building_and_timing_take_turns_and_neither_starves(tmp_path, first, other):
    turns, never = Turns(tmp_path), threading.Event()

    def take_other():
        with turns.take(other, never):
            return "had its turn"

    with ThreadPoolExecutor(1) as pool:
        with turns.take(first, never):
            assert (would_wait(turns, first), would_wait(turns, other)) == (False, True)
            waiting = pool.submit(take_other)
            eventually(lambda: would_wait(turns, first), "the gate to close")
            assert not waiting.done()
        assert waiting.result(30) == "had its turn"
    assert not would_wait(turns, first)
