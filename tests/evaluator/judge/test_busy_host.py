"""A busy host is never silent, and never called cheating."""

import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from hotlap_protocol.report import HOST_BUSY, Verdict

SHARES_ITS_CORE = """
import os, time

def custom_kernel(data):
    os.sched_setaffinity(0, [CORE])
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    return data[0] + data[1]
"""


@pytest.fixture
def busy_core():
    core = max(os.sched_getaffinity(0))
    with ExitStack() as loops:
        for _ in range(2):
            loop = loops.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            loops.callback(loop.kill)
            psutil.Process(loop.pid).cpu_affinity([core])
        yield core


def test_calls_that_always_wait_for_their_core_pass_with_a_warning(cpu, judge, busy_core):
    report = judge(f"CORE = {busy_core}\n{SHARES_ITS_CORE}")
    assert (report.verdict, report.disturbance) == (Verdict.PASSED, HOST_BUSY), report.message
    assert report.score > 0.01
