"""The benchmarks of docs/capacity.md, in their short forms."""

import subprocess
import sys

import pytest

from benchmarks import namespaces
from benchmarks.drill.run import SHORT, run
from tests.stack.harness import CHECKOUT, environment


def test_every_accepted_submission_gets_its_one_result_through_every_fault(tmp_path):
    findings = run(SHORT, seed=1, folder=tmp_path, say=print)
    assert [breach for breaches in findings.breaches.values() for breach in breaches] == []
    assert (findings.verdicts.total(), findings.verdicts["system_error"]) == (SHORT.submissions, 1)


@pytest.mark.extras
@pytest.mark.parametrize(
    ("kind", "arguments", "steps"),
    [("net", ["benchmarks.hosts", "--lease-seconds", "6"], 5), ("mount", ["benchmarks.disk"], 7)],
    ids=["a host is cut off", "disks fill"],
)
def test_in_namespaces(kind, arguments, steps):
    if reason := namespaces.obstacle(kind):
        pytest.skip(reason)
    command = [sys.executable, "-m", *arguments]
    ended = subprocess.run(command, cwd=CHECKOUT, env=environment(), capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.count("| right |")) == (0, steps), ended.stdout + ended.stderr
